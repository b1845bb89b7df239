// Shows ThreadSanitizer the order that gRPC gives to events, which it cannot see in a library that
// was built without it. These functions stand in front of gRPC's own, for every caller.
#include <dlfcn.h>
#include <grpc/grpc.h>
#include <grpc/support/sync.h>
#include <grpcpp/support/server_callback.h>
#include <sanitizer/tsan_interface.h>

namespace {

template <auto Function>
auto* original(const char* name) {
  static auto* const found = reinterpret_cast<decltype(Function)>(dlsym(RTLD_NEXT, name));
  return found;
}

grpc_event after_its_start(grpc_event event) {
  if (event.type == GRPC_OP_COMPLETE) __tsan_acquire(event.tag);
  return event;
}

}  // namespace

extern "C" {

// NOLINTNEXTLINE(bugprone-reserved-identifier)
const char* __tsan_default_options() { return "ignore_noninstrumented_modules=1"; }

grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  __tsan_release(tag);
  return original<grpc_call_start_batch>(__func__)(call, ops, nops, tag, reserved);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline,
                                      void* reserved) {
  return after_its_start(original<grpc_completion_queue_next>(__func__)(cq, deadline, reserved));
}

void gpr_mu_lock(gpr_mu* mu) {
  original<gpr_mu_lock>(__func__)(mu);
  __tsan_acquire(mu);
}

void gpr_mu_unlock(gpr_mu* mu) {
  __tsan_release(mu);
  original<gpr_mu_unlock>(__func__)(mu);
}

int gpr_cv_wait(gpr_cv* cv, gpr_mu* mu, gpr_timespec abs_deadline) {
  __tsan_release(mu);
  const int has_timed_out = original<gpr_cv_wait>(__func__)(cv, mu, abs_deadline);
  __tsan_acquire(mu);
  return has_timed_out;
}

}  // extern "C"

// Each of these is called by whoever takes a count to zero, which may be the library.
namespace grpc::internal {

void ServerCallbackCall::ScheduleOnDone(bool inline_ondone) {
  __tsan_acquire(&callbacks_outstanding_);
  static void* const found =
      dlsym(RTLD_NEXT, "_ZN4grpc8internal18ServerCallbackCall14ScheduleOnDoneEb");
  reinterpret_cast<void (*)(void*, bool)>(found)(this, inline_ondone);
}

void ServerCallbackCall::CallOnCancel(ServerReactor* reactor) {
  __tsan_acquire(&on_cancel_conditions_remaining_);
  static void* const found =
      dlsym(RTLD_NEXT, "_ZN4grpc8internal18ServerCallbackCall12CallOnCancelEPNS0_13ServerReactorE");
  reinterpret_cast<void (*)(void*, void*)>(found)(this, reactor);
}

}  // namespace grpc::internal
