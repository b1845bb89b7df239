#include <jemalloc/jemalloc.h>

// background_thread   Without it, freed memory is returned only while the server is busy.
// narenas, oversize_threshold, thp
//                     gRPC takes an upload into small blocks, on any of its threads. With the
//                     defaults, a quarter of the bytes land on pages that must be faulted in.
// tcache_max          Those blocks have 64 KiB.
// lg_extent_max_active_fit
//                     Freed blocks merge. By default a run of 64 or more is not split again, so an
//                     upload would take new pages for as long as it lasts, and leave gigabytes
//                     idle.
const char* malloc_conf =
    "background_thread:true,max_background_threads:1,narenas:4,oversize_threshold:0,thp:always,"
    "tcache_max:131072,lg_extent_max_active_fit:64";
