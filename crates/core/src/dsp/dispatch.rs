//! Selects the instruction set of SIMD code at run time.

/// Evaluates `$body` with `$simd` bound to the token of the best instruction set that `$level` supports.
///
/// `$body` is compiled once for each instruction set. On x86-64 those are AVX-512, AVX2 and SSE2. The macro of
/// `fearless_simd` adds SSE4.2, whose copy takes the longest to compile and has the same vector width as SSE2.
#[macro_export]
macro_rules! dispatch {
    ($level:expr, $simd:pat => $body:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            ::fearless_simd::Level::Avx512(token) => $crate::dispatch!(@vectorize token, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            ::fearless_simd::Level::Avx2(token) => $crate::dispatch!(@vectorize token, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            level => match level.as_sse2() {
                Some(token) => $crate::dispatch!(@vectorize token, $simd => $body),
                None => unreachable!("every x86-64 processor supports SSE2"),
            },
            #[cfg(not(target_arch = "x86_64"))]
            level => ::fearless_simd::dispatch!(level, $simd => $body),
        }
    };
    (@vectorize $token:ident, $simd:pat => $body:expr) => {{
        let $simd = $token;
        ::fearless_simd::Simd::vectorize(
            $token,
            #[inline(always)]
            || $body,
        )
    }};
}
