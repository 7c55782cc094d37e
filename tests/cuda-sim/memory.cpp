// Device memory, pinned memory, and the copies between them.
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "state.h"

using namespace sim;

namespace {

// Memory starts as NaN, so a read before a write spoils the result. The far end of a large block
// is left untouched, and so costs the host nothing.
Block* new_block(std::size_t bytes) {
  constexpr std::size_t kMostPoisoned = std::size_t{64} << 20U;
  refuse_in_capture();
  require(bytes > 0, "an allocation of no bytes");
  ++driver().counts.allocations;
  auto* block = make<Block>();
  block->bytes = bytes;
  block->memory = static_cast<char*>(std::malloc(bytes));
  require(block->memory != nullptr, "the host has too little memory for this simulation");
  std::memset(block->memory, 0xFF, std::min(bytes, kMostPoisoned));
  return block;
}

void destroy(Block& block) {
  refuse_in_capture();
  block.alive = false;
  std::free(block.memory);
}

// The pinned block that holds these bytes, or null if they are pageable.
Block* pinned_block(const void* start, std::size_t bytes) {
  const auto* first = static_cast<const char*>(start);
  auto after = driver().pinned.upper_bound(first);
  if (after == driver().pinned.begin()) return nullptr;
  Block* block = (--after)->second;
  if (first >= block->memory + block->bytes) return nullptr;
  require(first + bytes <= block->memory + block->bytes, "a copy past the end of pinned memory");
  return block;
}

}  // namespace

SIM_EXPORT CUresult cuMemGetInfo_v2(std::size_t* available, std::size_t* total) {
  SIM_TRY(enter_context("cuMemGetInfo"));
  const Gpu& gpu = current().gpu;
  *total = gpu.bytes;
  // An integrated GPU counts the file cache as taken. One that overcommits leaves out other
  // processes.
  *available = gpu.integrated ? 0 : *total - used_bytes(gpu);
  for (const Holding& holding : gpu.overcommits ? holdings(gpu) : std::vector<Holding>{}) {
    if (holding.process == getpid()) *available = *total - holding.bytes;
  }
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuMemAlloc_v2(CUdeviceptr* address, std::size_t bytes) {
  SIM_TRY(enter_context("cuMemAlloc"));
  if (!take_memory(current().gpu, bytes)) {
    // The drivers of Windows and WSL2 would report success, and training would crawl.
    require(!current().gpu.overcommits, "an allocation that spills into the computer's memory");
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *address = kDeviceBit | (driver().blocks.size() << kOffsetBits) | kFirstOffset;
  driver().blocks.push_back(new_block(bytes));
  return CUDA_SUCCESS;
}

// Hardware may wait for queued work here, but does not promise to.
SIM_EXPORT CUresult cuMemFree_v2(CUdeviceptr address) {
  const CUresult status = enter_release("cuMemFree");
  const char* start = locate(current(), address, 0, 1);
  Block& block = *driver().blocks[(address ^ kDeviceBit) >> kOffsetBits];
  require(start == block.memory, "a free of an address within a block");
  destroy(block);
  give_memory(current().gpu, block.bytes);
  return status;
}

SIM_EXPORT CUresult cuMemAllocHost_v2(void** memory, std::size_t bytes) {
  SIM_TRY(enter_context("cuMemAllocHost"));
  Block* block = new_block(bytes);
  driver().pinned[block->memory] = block;
  *memory = block->memory;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuMemFreeHost(void* memory) {
  const CUresult status = enter_release("cuMemFreeHost");
  const auto found = driver().pinned.find(static_cast<char*>(memory));
  require(found != driver().pinned.end(), "a free of memory that is not pinned");
  destroy(use<Block>(found->second));
  driver().pinned.erase(found);
  return status;
}

SIM_EXPORT CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, std::size_t bytes,
                                         CUstream stream) {
  SIM_TRY(enter_context("cuMemcpyHtoDAsync"));
  const Block* source = pinned_block(from, bytes);
  require(source != nullptr, "an upload from pageable memory, which may wait for the stream");
  driver().counts.uploaded += bytes;
  ++driver().counts.uploads;
  const std::string sent(static_cast<const char*>(from), bytes);
  use<Stream>(stream).push([=, &context = current()] {
    require(source->alive && std::memcmp(from, sent.data(), bytes) == 0,
            "pinned memory changed or was freed before its copy ran");
    std::memcpy(locate(context, to, bytes, 1), from, bytes);
  });
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t bytes,
                                    CUstream stream) {
  SIM_TRY(enter_context("cuMemsetD8Async"));
  use<Stream>(stream).push(
      [=, &context = current()] { std::memset(locate(context, to, bytes, 1), value, bytes); });
  return CUDA_SUCCESS;
}

// Even pageable memory is written only when the stream gets there.
SIM_EXPORT CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, std::size_t bytes,
                                         CUstream stream) {
  SIM_TRY(enter_context("cuMemcpyDtoHAsync"));
  driver().counts.downloaded += bytes;
  std::memset(to, 0xFF, bytes);
  use<Stream>(stream).push(
      [=, &context = current()] { std::memcpy(to, locate(context, from, bytes, 1), bytes); });
  return CUDA_SUCCESS;
}
