# Stand-ins for NVIDIA's libraries, built into lib/. It needs the CUDA Toolkit's headers.
cmake_minimum_required(VERSION 3.20)
project(minnow_cuda_sim CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
# The simulator is not under test in a sanitized build, and is much quicker without.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  list(FILTER options EXCLUDE REGEX "sanitize")
  set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()
add_compile_options(-O2 -Wall -Wextra -Werror)
include_directories(. ../../src/engine)
if(MINGW)
  # Each DLL exports all of its own symbols, but not those of its copy of the runtime.
  add_link_options(LINKER:--exclude-libs,libgcc_eh.a:libpthread.a:libwinpthread.a)
endif()

# They come last, since their folder may hold the host's other headers too.
find_path(CUDA_HEADERS cublas_v2.h HINTS ${MINNOW_CUDA_HOME} PATHS /usr/local/cuda
          PATH_SUFFIXES include targets/x86_64-linux/include NO_CMAKE_FIND_ROOT_PATH REQUIRED)
add_compile_options("SHELL:-idirafter ${CUDA_HEADERS}")

# stand_in(TARGET FOLDER UNIX-NAME WINDOWS-NAME SOURCE...)
function(stand_in target folder unix_name windows_name)
  add_library(${target} SHARED ${ARGN})
  set(name ${unix_name})
  if(WIN32)
    set(name ${windows_name})
  endif()
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${name}
                        ARCHIVE_OUTPUT_NAME ${target} BUILD_RPATH_USE_ORIGIN ON
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  if(NOT target STREQUAL "cuda_sim")
    target_link_libraries(${target} PRIVATE cuda_sim)
  endif()
  add_dependencies(simulator ${target})
endfunction()

add_custom_target(simulator)
stand_in(cuda_sim lib libcuda.so.1 nvcuda.dll
         blas.cpp devices.cpp graphs.cpp ledger.cpp machine.cpp memory.cpp modules.cpp rules.cpp
         state.cpp streams.cpp traps.cpp ptx/accesses.cpp ptx/instructions.cpp ptx/launch.cpp
         ptx/order.cpp ptx/parse.cpp ptx/syntax.cpp)
# Only an fma instruction may fuse, and a register's lanes are read at more than one width.
target_compile_options(cuda_sim PRIVATE -march=native -ffp-contract=off -fno-math-errno
                       -fno-trapping-math -fno-strict-aliasing -fno-semantic-interposition)
set_source_files_properties(blas.cpp ptx/accesses.cpp ptx/instructions.cpp ptx/launch.cpp
                            PROPERTIES COMPILE_OPTIONS -O3)

foreach(major 12 13)
  stand_in(cublas_sim_${major} lib libcublas.so.${major} cublas64_${major}.dll blas_version.cpp)
  target_compile_definitions(cublas_sim_${major} PRIVATE SIM_BLAS_MAJOR=${major})
endforeach()

stand_in(nvml_sim lib libnvidia-ml.so.1 nvml.dll nvml.cpp)
# This one lacks a symbol.
stand_in(old_nvml_sim lib/old libnvidia-ml.so.1 nvml.dll nvml.cpp)
target_compile_definitions(old_nvml_sim PRIVATE SIM_OLD_NVML)

# The simulator's own tests are built with the engine's. They fork, which Windows can't.
if(TARGET GTest::gtest_main AND NOT WIN32)
  add_executable(simulator_tests tests/declarations_test.cpp tests/instructions_test.cpp
                                 tests/mistakes_test.cpp)
  target_link_libraries(simulator_tests PRIVATE cublas_sim_13 nvml_sim cuda_sim GTest::gtest_main)
  target_compile_options(simulator_tests PRIVATE -O0)
  gtest_discover_tests(simulator_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
endif()
