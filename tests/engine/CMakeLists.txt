# The engine's tests. They need no R.
#   cmake -S tests/engine -B build/engine && cmake --build build/engine -j2
#   ctest --test-dir build/engine -j2
cmake_minimum_required(VERSION 3.20)
project(minnow_engine_tests CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

option(MINNOW_UNITS "Compile each folder as one unit, which is quicker" ON)

# The level at which R compiles packages.
set(engine_level -O2)

if(MINGW)
  # As in configure.
  add_compile_options(-Wa,-muse-unaligned-vector-move -Wa,-mbig-obj)
  add_link_options(-static)
endif()

set(MINNOW_SANITIZE "" CACHE STRING "Empty, \"address,undefined\" or \"thread\"")
if(MINNOW_SANITIZE)
  set(engine_level -O1)
  add_compile_options(-fsanitize=${MINNOW_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${MINNOW_SANITIZE})
endif()

set(MINNOW_GOOGLETEST "" CACHE PATH "GoogleTest's source, where it is not installed")
if(MINNOW_GOOGLETEST)
  add_subdirectory(${MINNOW_GOOGLETEST} googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()
find_package(Threads REQUIRED)

cmake_path(SET ENGINE NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../../src/engine)
# image/ needs libjpeg and libpng, which a borrowed GPU host may lack. The R tests cover it.
foreach(folder core memory device cpu cuda tensor nn data train)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ENGINE}/${folder}/*.cpp)
  list(APPEND engine_sources ${sources})
  # The same units as in the R package.
  if(NOT folder STREQUAL "cpu")
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${folder})
  endif()
endforeach()

# The same script prepares the kernels for the R package. Without kernels, its header is empty.
set(toolkit sh ${ENGINE}/cuda/toolkit.sh)
set(kernel_bytes ${PROJECT_BINARY_DIR}/generated/kernel_bytes.h)
execute_process(COMMAND ${toolkit} describe OUTPUT_VARIABLE cuda_build COMMAND_ERROR_IS_FATAL ANY)
file(CONFIGURE OUTPUT generated/cuda_build.h CONTENT "${cuda_build}")
file(GLOB kernel_sources CONFIGURE_DEPENDS ${ENGINE}/cuda/kernels.ptx ${ENGINE}/cuda/kernels/*
     ${ENGINE}/core/*.inc ${ENGINE}/cuda/*.h ${ENGINE}/device/*)
add_custom_command(OUTPUT ${kernel_bytes}
                   COMMAND ${CMAKE_COMMAND} -E env "MINNOW_NVCC=$ENV{MINNOW_NVCC}"
                           "MINNOW_CUDA_ARCHS=$ENV{MINNOW_CUDA_ARCHS}" ${toolkit} embed ${kernel_bytes}
                   DEPENDS ${kernel_sources} ${PROJECT_BINARY_DIR}/generated/cuda_build.h VERBATIM)
set_source_files_properties(${ENGINE}/cuda/kernel_image.cpp PROPERTIES OBJECT_DEPENDS ${kernel_bytes}
                                                                SKIP_UNITY_BUILD_INCLUSION ON)

# Layers register themselves, so a static library would lose them.
add_library(engine OBJECT ${engine_sources})
set_target_properties(engine PROPERTIES UNITY_BUILD ${MINNOW_UNITS} UNITY_BUILD_MODE GROUP)
target_include_directories(engine PUBLIC ${ENGINE} PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(engine PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(engine PRIVATE -Wall -Wextra -Werror -Wshadow -Wconversion
                                      $<$<CONFIG:Release>:${engine_level}>)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp support/*.cpp)
file(GLOB reference_sources CONFIGURE_DEPENDS ops/*.cpp)
add_executable(engine_tests ${test_sources} ${reference_sources})
target_include_directories(engine_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(engine_tests PRIVATE engine GTest::gmock GTest::gtest_main)
target_compile_options(engine_tests PRIVATE -Wall -Wextra -Werror)
if(MINNOW_SANITIZE STREQUAL "thread")
  target_compile_definitions(engine_tests PRIVATE MINNOW_THREAD_SANITIZER)
endif()
# Optimising costs more time than it saves, except in the loops of the references.
target_compile_options(engine_tests PRIVATE -O0)
set_source_files_properties(${reference_sources} PROPERTIES COMPILE_OPTIONS -O1
                                                            SKIP_PRECOMPILE_HEADERS ON)
target_precompile_headers(engine_tests PRIVATE <gmock/gmock.h> <gtest/gtest.h>)

if(WIN32)
  # As R does, this makes UTF-8 the process's code page.
  enable_language(RC)
  target_sources(engine_tests PRIVATE support/utf8.rc)
endif()

enable_testing()
include(GoogleTest)

# The tests find the simulator on the library path, so the same program can test a real GPU. The
# simulator needs a toolkit's headers.
execute_process(COMMAND ${toolkit} find OUTPUT_VARIABLE nvcc OUTPUT_STRIP_TRAILING_WHITESPACE)
set(environment "")
option(MINNOW_SIMULATOR "Build the simulator, which the tests of a real GPU do not need" ON)
if(cuda_build AND nvcc)
  target_compile_definitions(engine_tests PRIVATE MINNOW_TEST_GPU)
endif()
if(cuda_build AND nvcc AND MINNOW_SIMULATOR)
  file(REAL_PATH ${nvcc} nvcc)
  cmake_path(SET MINNOW_CUDA_HOME NORMALIZE ${nvcc}/../..)
  add_subdirectory(../cuda-sim cuda-sim)
  add_dependencies(engine_tests simulator)
  set(environment ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/cuda-sim/lib)
endif()
gtest_discover_tests(engine_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                     PROPERTIES TIMEOUT 300 ${environment})
