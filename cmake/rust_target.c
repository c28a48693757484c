// Never compiles: its error tells RustTarget.cmake which processor, or which system, the C compiler
// builds for, in Rust's words. No flag can hide an error, as one can hide a message or a string.
#include <limits.h>

#ifdef __is_target_environment
#if __is_target_environment(macabi)
#define IS_MAC_CATALYST
#endif
#endif

#ifdef ASK_PROCESSOR

// The first three also have the macros of a processor that they do not link with.
#if defined(_M_ARM64EC) || defined(__arm64ec__)
#error answer=arm64ec
#elif defined(__arm64e__)
#error answer=arm64e
#elif (defined(__x86_64__) || defined(__aarch64__)) && defined(__ILP32__)
#error answer=ilp32
#elif defined(__x86_64__) || defined(_M_X64)
#error answer=x86_64
#elif defined(__i386__) || defined(_M_IX86)
#error answer=i686
#elif defined(__AARCH64EL__) || defined(_M_ARM64)
#error answer=aarch64
#elif defined(__ARMEL__) && __ARM_ARCH >= 7
#error answer=armv7
#elif defined(__ARMEL__) && __ARM_ARCH == 6
#error answer=arm
#elif defined(__riscv) && __riscv_xlen == 64
#error answer=riscv64gc
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
#error answer=powerpc64le
#elif defined(__powerpc64__)
#error answer=powerpc64
#elif defined(__loongarch64)
#error answer=loongarch64
#endif

#elif defined(__ANDROID__) && defined(__arm__)
#error answer=linux-androideabi
#elif defined(__ANDROID__)
#error answer=linux-android
#elif defined(__OHOS__)
#error answer=unknown-linux-ohos
#elif defined(IS_MAC_CATALYST)
#error answer=apple-ios-macabi
#elif defined(__ENVIRONMENT_MAC_OS_X_VERSION_MIN_REQUIRED__)
#error answer=apple-darwin
#elif defined(__ENVIRONMENT_IPHONE_OS_VERSION_MIN_REQUIRED__)
#if defined(__APPLE_EMBEDDED_SIMULATOR__) && defined(__aarch64__)
#error answer=apple-ios-sim
#else
#error answer=apple-ios
#endif
#elif defined(__APPLE__)
#error answer=apple-other
#elif defined(_MSC_VER)
#error answer=pc-windows-msvc
#elif defined(__MINGW32__) && defined(__aarch64__)
#error answer=pc-windows-gnullvm
#elif defined(__MINGW32__)
#error answer=pc-windows-gnu
#elif defined(__FreeBSD__)
#error answer=unknown-freebsd
#elif defined(__linux__) && !defined(__UCLIBC__)
// musl is the C library that does not name itself.
#if defined(__GLIBC__) && defined(__ARM_PCS_VFP)
#error answer=unknown-linux-gnueabihf
#elif defined(__GLIBC__) && defined(__arm__)
#error answer=unknown-linux-gnueabi
#elif defined(__GLIBC__)
#error answer=unknown-linux-gnu
#elif defined(__ARM_PCS_VFP)
#error answer=unknown-linux-musleabihf
#elif defined(__arm__)
#error answer=unknown-linux-musleabi
#else
#error answer=unknown-linux-musl
#endif
#endif
