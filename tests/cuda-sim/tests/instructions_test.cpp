// The interpreter, where PTX differs from C++, and what it counts.
#include "counts.h"
#include "tests/rig.h"

extern "C" void cuda_sim_kernel_counts(const char* kernel, sim::KernelCounts* counts);

namespace {

// What one thread leaves in %r2.
std::uint32_t result_of(const std::string& body) {
  const Rig r(body + " st.global.u32 [%rd0], %r2;");
  r.launch("own", r.memory, 1, 1);
  return std::bit_cast<std::uint32_t>(r.first_of(r.memory));
}

TEST(Interpreter, FollowsPtxAtTheEdges) {
  const std::pair<const char*, std::uint32_t> cases[] = {
      {"shl.b32 %r2, 1, 32;", 0},
      {"shr.u32 %r2, -1, 40;", 0},
      {"shr.s32 %r2, -8, 40;", 0xFFFFFFFF},
      {"shf.l.wrap.b32 %r2, 0x80000001, 0x80000001, 33;", 3},
      {"bfe.u32 %r2, 0xABCD1234, 12, 8;", 0xD1},
      {"bfe.u32 %r2, 0xABCD1234, 28, 40;", 0xA},
      {"setp.equ.ftz.f32 %p1, 0f7FC00000, %f0; selp.b32 %r2, 1, 0, %p1;", 1},
      {"brev.b32 %r2, 0x00000013;", 0xC8000000},
      {"bfind.shiftamt.u32 %r2, 0x00400001;", 9},
      {"clz.b32 %r2, 0;", 32},
      {"bfind.shiftamt.u32 %r2, 0;", 0xFFFFFFFF},
      {"div.s32 %r2, -7, 2;", 0xFFFFFFFD},
      {"rem.s32 %r2, -7, 2;", 0xFFFFFFFF},
      {"div.u32 %r2, 0xFFFFFFFE, 0xFFFFFFFF;", 0},
      {"mul.wide.s32 %rd2, -2, 3; mov.b64 {%r3, %r2}, %rd2;", 0xFFFFFFFF},
      {"mov.b64 %rd2, {1, 2}; shr.u64 %rd2, %rd2, 31; cvt.u32.u64 %r2, %rd2;", 4},
      {"cvt.rzi.ftz.s32.f32 %r2, 0f7F800000;", 0x7FFFFFFF},
      {"cvt.rzi.ftz.s32.f32 %r2, 0f7FC00000;", 0},
      {"cvt.rzi.ftz.s64.f32 %rd2, 0f7FC00000; mov.b64 {%r3, %r2}, %rd2;", 0x80000000},
      {"cvt.rni.f32.f32 %r2, 0f40200000;", 0x40000000},
      {"min.ftz.f32 %r2, 0f3F800000, 0f7FC00000;", 0x3F800000},
      {"mul.ftz.f32 %r2, 0f00800000, 0f3F000000;", 0},
      {"fma.rn.ftz.f32 %r2, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000},
      {"setp.geu.ftz.f32 %p1, 0f7FC00000, %f0; selp.b32 %r2, 1, 0, %p1;", 1},
      {"setp.ge.ftz.f32 %p1, 0f7FC00000, %f0; selp.b32 %r2, 1, 0, %p1;", 0},
      {"st.shared.u32 [shared], 0x80; ld.shared.s8 %r2, [shared];", 0xFFFFFF80}};
  for (const auto& one : cases) SHOWS(return result_of(one.first) == one.second) << one.first;
}

TEST(Interpreter, RefusesToDivideByZeroInALaneThatIsActive) {
  REFUSES("divided by zero", const Rig r("rem.s32 %r2, 7, %r0;"); r.run("own", 0));
  REFUSES("divided by zero", const Rig r("div.u64 %rd2, 7, %rd1;"); r.run("own", 0));
  SHOWS(const Rig r("@%p0 bra end; div.s32 %r2, 7, %r0;"); r.run("own", 0); return true);
}

TEST(Interpreter, RefusesWhatItDoesNotKnow) {
  for (const char* body : {"tanh.approx.f32 %f1, %f0;", "add.f32 %f1, %f0, %f0;", "bar.sync 1;",
                           "ld.local.f32 %f1, [%rd0];", "add.s32 %r2, %rd0, 1;", "bra nowhere;",
                           "mov.u32 %r2, %clock;", "@%p0 mov.u32 %r2, 0;", "add.s32 %r2, %r0;"}) {
    REFUSES("simulator lacks", Rig r(body)) << body;
  }
}

// Thread i goes round i + 1 times. What follows the loop stands before it in the text.
TEST(Interpreter, CountsAWarpsInstructionsOnceWhereItsLanesAreTogether) {
  SHOWS(const Rig r("mov.u32 %r2, 0; bra again;"
                    "after: st.shared.f32 [%r1], %f0; bar.sync 0; add.s64 %rd2, %rd0, %rd1;"
                    "st.global.f32 [%rd2], %f0; bra end;"
                    "again: fma.rn.ftz.f32 %f0, %f0, %f0, %f0; add.s32 %r2, %r2, 1;"
                    "setp.gt.s32 %p1, %r2, %r0; @%p1 bra after; bra again;");
        r.launch("own", r.memory, 3, 4); r.wait(); sim::KernelCounts counts{};
        cuda_sim_kernel_counts("own", &counts);
        return counts.launches == 1 && counts.instructions == 3 * (8 + 4 * 4 + 3 + 5 + 1) &&
               counts.fmas == 3 * 4 && counts.global_bytes == 3 * 16 &&
               counts.shared_bytes == 3 * 16);
}

}  // namespace
