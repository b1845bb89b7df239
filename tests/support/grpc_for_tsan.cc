// Shows ThreadSanitizer the order that gRPC gives to events, which it cannot see in a library that
// was built without it. These functions stand in front of the libraries' own, for every caller.
#include <absl/synchronization/mutex.h>
#include <dlfcn.h>
#include <grpc/grpc.h>
#include <grpc/support/sync.h>
#include <sanitizer/tsan_interface.h>

namespace {

/// The library's function that has the name of the one which calls this.
template <class Function>
[[gnu::noinline]] Function* hidden() {
  Dl_info caller{};
  dladdr(__builtin_return_address(0), &caller);
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, caller.dli_sname));
}

}  // namespace

grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  static auto* const start = hidden<decltype(grpc_call_start_batch)>();
  __tsan_release(tag);
  return start(call, ops, nops, tag, reserved);
}

grpc_call_error grpc_server_request_registered_call(grpc_server* server, void* registered_method,
                                                    grpc_call** call, gpr_timespec* deadline,
                                                    grpc_metadata_array* request_metadata,
                                                    grpc_byte_buffer** optional_payload,
                                                    grpc_completion_queue* cq_bound_to_call,
                                                    grpc_completion_queue* cq_for_notification,
                                                    void* tag_new) {
  static auto* const request = hidden<decltype(grpc_server_request_registered_call)>();
  __tsan_release(tag_new);
  return request(server, registered_method, call, deadline, request_metadata, optional_payload,
                 cq_bound_to_call, cq_for_notification, tag_new);
}

/// No header declares this. It is how an alarm hands its tag to a queue.
// NOLINTNEXTLINE(misc-use-internal-linkage): the libraries call it.
bool grpc_cq_begin_op(grpc_completion_queue* cq, void* tag) {
  static auto* const begin = hidden<decltype(grpc_cq_begin_op)>();
  __tsan_release(tag);
  return begin(cq, tag);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline,
                                      void* reserved) {
  static auto* const next = hidden<decltype(grpc_completion_queue_next)>();
  const grpc_event event = next(cq, deadline, reserved);
  if (event.type == GRPC_OP_COMPLETE) __tsan_acquire(event.tag);
  return event;
}

int gpr_cv_wait(gpr_cv* cv, gpr_mu* mu, gpr_timespec abs_deadline) {
  static auto* const wait = hidden<decltype(gpr_cv_wait)>();
  __tsan_release(mu);
  const int has_timed_out = wait(cv, mu, abs_deadline);
  __tsan_acquire(mu);
  return has_timed_out;
}

void absl::Mutex::Lock() {
  static auto* const lock = hidden<void(void*)>();
  lock(this);
  __tsan_acquire(this);
}

void absl::Mutex::Unlock() {
  static auto* const unlock = hidden<void(void*)>();
  __tsan_release(this);
  unlock(this);
}
