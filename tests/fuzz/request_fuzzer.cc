// Makes one call of any method to a real server, with messages that are built or are raw bytes.
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <spdlog/spdlog.h>

#include <chrono>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <string>
#include <vector>

#include "engine/core/name.h"
#include "engine/cpu/host.h"
#include "server/server.h"
#include "tests/fuzz/message_maker.h"
#include "tests/fuzz/require.h"
#include "tests/support/temporary_folder.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

using Method = google::protobuf::MethodDescriptor;

template <class T>
Array counting(const Shape& shape) {
  std::vector<T> values(ArrayType(dtype_of<T>(), shape).element_count());
  std::iota(values.begin(), values.end(), T{});
  return Array::of(shape, values);
}

/// Half of the calls are to Execute, behind which most of the code lies.
const Method& choose_method(MessageMaker& maker) {
  const auto& service = *v1::Op::descriptor()->file()->service(0);
  const auto index = static_cast<int>(maker.choose(std::size_t{2} * service.method_count()));
  return index < service.method_count() ? *service.method(index)
                                        : *service.FindMethodByName("Execute");
}

std::string make_message(MessageMaker& maker, const Method& method) {
  if (maker.choose(8) == 7) return maker.take(maker.choose(256));
  const std::unique_ptr<google::protobuf::Message> message(
      google::protobuf::MessageFactory::generated_factory()
          ->GetPrototype(method.input_type())
          ->New());
  maker.fill(*message);
  // The server weighs a large message before it parses it. This is a field that it does not know.
  const std::string padding =
      maker.choose(16) == 15 ? "\xfa\x7f\x80\x80\x04" + std::string(65'536, ' ') : "";
  return padding + message->SerializeAsString();
}

class Target {
 public:
  Target() { reset(); }

  void run(MessageMaker maker) {
    const Method& method = choose_method(maker);
    std::vector<std::string> messages(method.client_streaming() ? maker.choose(4) : 1);
    for (std::string& message : messages) message = make_message(maker, method);

    const grpc::Status status = call(method, messages);
    require(status.error_code() != grpc::StatusCode::INTERNAL, status.error_message());
    require(plain_text(status.error_message()) == status.error_message(), "errors are plain text");
    if (status.ok()) return reset();
    // Those before the one that broke a pipeline have run.
    if (method.name() == "Pipeline") return reset();
    require(engine_.list().size() == arrays_.size(), "a refused call adds and deletes nothing");
    for (const auto& [name, array] : arrays_) {
      require(engine_.get(name) == array, "a refused call changes no array");
    }
  }

 private:
  grpc::Status call(const Method& method, const std::vector<std::string>& messages) {
    static const std::set<std::string_view> kMayStayOpen = {"Get", "OpenSession",
                                                            "OpenSharedMemory", "Wait"};
    const std::string_view name = method.name();
    grpc::ClientContext context;
    if (kMayStayOpen.contains(name))
      context.set_deadline(std::chrono::system_clock::now() + std::chrono::milliseconds(5));
    const auto stream = stub_.PrepareCall(
        &context, fmt::format("/{}/{}", method.service()->full_name(), name), &queue_);
    stream->StartCall(this);
    bool is_open = finish_step();
    for (std::size_t i = 0; is_open && i < messages.size(); ++i) {
      const grpc::Slice bytes(messages[i]);
      stream->Write({&bytes, 1}, this);
      is_open = finish_step();
    }
    stream->WritesDone(this);
    finish_step();
    grpc::ByteBuffer reply;
    do stream->Read(&reply, this);
    while (finish_step());
    grpc::Status status;
    stream->Finish(&status, this);
    finish_step();
    return status;
  }

  bool finish_step() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  void reset() {
    engine_.run(engine_.remove({engine_.names(), {.missing_ok = true}}));
    require(eventually([&] { return engine_.memory_used() == 0; }), "no byte is leaked");
    for (const auto& [name, array] : arrays_) engine_.put(name, array);
  }

  const std::map<std::string, Array> arrays_ = {
      {"matrix", counting<float>({3, 4})},
      {"other", counting<float>({3, 4})},
      {"square", counting<double>({4, 4})},
      {"row", counting<std::int8_t>({4})},
      {"indices", counting<std::int32_t>({3})},
      {"empty", counting<float>({2, 0, 3})},
      {"mask", Array({Dtype::kBool, {3, 4}}, std::vector(12, std::byte{1}))},
      {"one", counting<std::uint64_t>({})},
      {"a/w", counting<float>({2, 3})},
      {"a/n", counting<std::int64_t>({2})},
      {"b/w", counting<float>({2, 3})},
      {"b/n", counting<std::int64_t>({2})}};
  TemporaryFolder folder_;
  TestEngine engine_{cpu::open_host({.memory_limit = kMiB, .threads = 1})};
  Server server_{engine_, {.listen = {"unix:" + (folder_.path() / "socket").string()}}};
  grpc::GenericStub stub_{
      grpc::CreateChannel(server_.address(), grpc::InsecureChannelCredentials())};
  grpc::CompletionQueue queue_;
};

}  // namespace
}  // namespace tensorhold::testing

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tensorhold::testing;
  spdlog::set_level(spdlog::level::off);
  static Target target;
  target.run(MessageMaker({data, size}));
  return 0;
}
