#include <jemalloc/jemalloc.h>

/// Without a thread of its own, jemalloc returns freed memory only while the server is busy. And
/// gRPC reads into blocks of 64 KiB, which are past the default for a thread's cache.
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): jemalloc declares it so.
const char* malloc_conf = "background_thread:true,max_background_threads:1,tcache_max:131072";
