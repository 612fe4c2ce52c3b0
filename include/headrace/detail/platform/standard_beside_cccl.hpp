// Lets libcu++, which CUB is built on, live beside standard_library.hpp. Only NVRTC reads this, and
// before that file.
//
// Under NVRTC, libcu++ declares the integer types itself, some otherwise than glibc: its `int64_t`
// is a `long long`. A stage must have the same types on both processors. So libcu++ declares its
// own under other names here, and is then given glibc's, which it also has under nvcc.
#pragma once

#ifdef __CUDACC_RTC__
#define int64_t cccl_int64_t
#define uint64_t cccl_uint64_t
#define int_least64_t cccl_int_least64_t
#define uint_least64_t cccl_uint_least64_t
#define int_fast16_t cccl_int_fast16_t
#define uint_fast16_t cccl_uint_fast16_t
#define int_fast32_t cccl_int_fast32_t
#define uint_fast32_t cccl_uint_fast32_t
#define int_fast64_t cccl_int_fast64_t
#define uint_fast64_t cccl_uint_fast64_t
#define intptr_t cccl_intptr_t
#define uintptr_t cccl_uintptr_t
#define intmax_t cccl_intmax_t
#define uintmax_t cccl_uintmax_t
#include <cuda/std/cstdint>
#undef int64_t
#undef uint64_t
#undef int_least64_t
#undef uint_least64_t
#undef int_fast16_t
#undef uint_fast16_t
#undef int_fast32_t
#undef uint_fast32_t
#undef int_fast64_t
#undef uint_fast64_t
#undef intptr_t
#undef uintptr_t
#undef intmax_t
#undef uintmax_t

#include <headrace/detail/platform/standard_library.hpp>

// Its namespace has a version in it, and CCCL 3.1 has renamed the macro that opens that.
#ifdef _CCCL_BEGIN_NAMESPACE_CUDA_STD
_CCCL_BEGIN_NAMESPACE_CUDA_STD
#else
_LIBCUDACXX_BEGIN_NAMESPACE_STD
#endif
using ::int64_t, ::uint64_t, ::int_least64_t, ::uint_least64_t, ::int_fast16_t, ::uint_fast16_t,
    ::int_fast32_t, ::uint_fast32_t, ::int_fast64_t, ::uint_fast64_t, ::intptr_t, ::uintptr_t,
    ::intmax_t, ::uintmax_t;
#ifdef _CCCL_END_NAMESPACE_CUDA_STD
_CCCL_END_NAMESPACE_CUDA_STD
#else
_LIBCUDACXX_END_NAMESPACE_STD
#endif
#endif
