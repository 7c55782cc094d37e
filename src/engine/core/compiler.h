// Compiler directives that the kernels need, under one spelling.
#pragma once

#if defined(__CUDACC__)
#define MINNOW_INLINE __device__ __forceinline__
#define MINNOW_OUTLINED __device__ __noinline__
#else
#define MINNOW_INLINE inline __attribute__((always_inline))
#define MINNOW_OUTLINED __attribute__((noinline))
#endif

// For what both the host and the kernels call.
#if defined(__CUDACC__)
#define MINNOW_SHARED __host__ __device__ __forceinline__
#else
#define MINNOW_SHARED MINNOW_INLINE
#endif

// Unrolls a loop of constant length, so that the arrays it indexes can live in registers.
#if defined(__CUDACC__)
#define MINNOW_UNROLL _Pragma("unroll")
#elif defined(__clang__)
#define MINNOW_UNROLL _Pragma("clang loop unroll(full)")
#else
#define MINNOW_UNROLL _Pragma("GCC unroll 16")
#endif
