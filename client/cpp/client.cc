#include "tensorhold/client.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "proto/wire.h"
#include "tensorhold/v1/tensorhold.grpc.pb.h"

namespace tensorhold {
namespace {

using Stub = v1::TensorholdService::Stub;

std::shared_ptr<grpc::Channel> open_channel(const std::string& address) {
  grpc::ChannelArguments arguments;
  // gRPC obeys http_proxy, even for this machine's own addresses, which no proxy can reach.
  if (address.starts_with("127.") || address.starts_with("localhost:") ||
      address.starts_with("[::1]")) {
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  }
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

/// Stores arrays that are in memory.
Version put_all(const Client& client, const std::vector<ArraySpec>& specs,
                std::vector<std::span<const std::byte>> data, const UploadOptions& options) {
  auto unsent = data.begin();
  const auto fill = [&](std::span<std::byte> buffer) {
    while (!buffer.empty()) {
      const std::size_t size = std::min(buffer.size(), unsent->size());
      std::ranges::copy(unsent->first(size), buffer.begin());
      buffer = buffer.subspan(size);
      *unsent = unsent->subspan(size);
      if (unsent->empty()) ++unsent;
    }
  };
  return client.upload(specs, fill, options);
}

/// Reads an array or a group into memory, with its name taken off the front of each name.
Group get_all(const Client& client, const Query& query) {
  std::vector<std::pair<ArrayInfo, std::vector<std::byte>>> received;
  client.download(
      query,
      [&](const ArrayInfo& info) {
        received.emplace_back(info, 0).second.reserve(info.type.size_bytes());
      },
      [&](std::span<const std::byte> piece) {
        std::vector<std::byte>& bytes = received.back().second;
        bytes.insert(bytes.end(), piece.begin(), piece.end());
      });
  Group arrays;
  for (auto& [info, bytes] : received) {
    arrays.emplace(info.name.substr(query.name.size()), Array(info.type, std::move(bytes)));
  }
  return arrays;
}

/// The server checks them too, but protobuf cannot carry a name that is not UTF-8.
void check_names(const std::vector<Op>& ops) {
  for (const Op& op : ops) {
    for (const auto* operands : {&op.inputs, &op.outputs}) {
      for (const Operand& operand : *operands) {
        if (const std::string* name = operand.name()) check_name(*name);
      }
    }
  }
}

/// Cuts the data of a download into the pieces of each array.
class DownloadSplitter {
 public:
  DownloadSplitter(std::function<void(const ArrayInfo&)> begin,
                   std::function<void(std::span<const std::byte>)> take)
      : begin_(std::move(begin)), take_(std::move(take)) {}

  void add(const v1::DownloadResponse& message) {
    std::ranges::move(wire::decode_all(message.arrays()), std::back_inserter(arrays_));
    for (std::span<const std::byte> data = wire::bytes_of(message.data()); !data.empty();) {
      if (!expects_data()) fail(ErrorCode::kInternal, "the server sent more data than it listed");
      const std::size_t size = std::min(data.size(), missing_);
      take_(data.first(size));
      data = data.subspan(size);
      missing_ -= size;
    }
  }

  void finish() {
    if (expects_data() || arrays_.empty()) {
      fail(ErrorCode::kInternal, "the server sent less data than it listed");
    }
  }

 private:
  /// Moves on to the first array that still lacks bytes, if there is one.
  bool expects_data() {
    for (; missing_ == 0 && begun_ < arrays_.size(); ++begun_) {
      begin_(arrays_[begun_]);
      missing_ = arrays_[begun_].type.size_bytes();
    }
    return missing_ > 0;
  }

  std::function<void(const ArrayInfo&)> begin_;
  std::function<void(std::span<const std::byte>)> take_;
  std::vector<ArrayInfo> arrays_;
  std::size_t begun_ = 0;
  std::size_t missing_ = 0;
};

}  // namespace

class Client::Connection {
 public:
  Connection(std::string address, const ClientOptions& options)
      : address_(std::move(address)), options_(options), stub_(open_channel(address_)) {}

  Stub& stub() { return stub_; }

  /// Destroying the context cancels a call that has not finished.
  std::unique_ptr<grpc::ClientContext> new_context() const {
    auto context = std::make_unique<grpc::ClientContext>();
    if (options_.timeout)
      context->set_deadline(std::chrono::system_clock::now() + *options_.timeout);
    return context;
  }

  void check(const grpc::Status& status) const {
    if (status.ok()) return;
    const Error error = wire::decode(status);
    throw error.code() == ErrorCode::kUnavailable ? error.within("server " + address_) : error;
  }

  template <class In, class Out>
  Out call(grpc::Status (Stub::*method)(grpc::ClientContext*, const In&, Out*), const In& request) {
    Out response;
    check((stub_.*method)(new_context().get(), request, &response));
    return response;
  }

 private:
  std::string address_;
  ClientOptions options_;
  Stub stub_;
};

Client::Client(const std::string& address, const ClientOptions& options)
    : connection_(std::make_shared<Connection>(address, options)) {}

Version Client::put(const std::string& name, const Array& array,
                    const UploadOptions& options) const {
  return put_all(*this, {{name, array.type()}}, {array.bytes()}, options);
}

Version Client::put_group(const std::string& name, const Group& members,
                          UploadOptions options) const {
  check_group_name(name);
  options.replace_group = name;
  std::vector<ArraySpec> specs;
  std::vector<std::span<const std::byte>> data;
  for (const auto& [member, array] : members) {
    specs.push_back({name + member, array.type()});
    data.push_back(array.bytes());
  }
  return put_all(*this, specs, std::move(data), options);
}

Array Client::get(const std::string& name) const {
  check_array_name(name);
  return std::move(get_all(*this, {name}).begin()->second);
}

Group Client::get_group(const std::string& name) const {
  check_group_name(name);
  return get_all(*this, {name});
}

OpReport Client::run(std::string op, std::vector<Operand> inputs, std::vector<Operand> outputs,
                     Attributes attributes, std::string device) const {
  Request request;
  request.ops.push_back({std::move(op), std::move(inputs), std::move(outputs),
                         std::move(attributes), std::move(device)});
  return execute(request).reports.at(0);
}

Version Client::assign(Operand output, const Expression& value) const {
  return execute(value.assign_to(std::move(output))).version;
}

Array Client::evaluate(const Expression& value) const {
  const Query query = value.query();
  if (is_group(query.name)) reject("the expression is a group; download its query instead");
  return std::move(get_all(*this, query).begin()->second);
}

Response Client::execute(const Request& request) const {
  check_names(request.ops);
  return wire::decode(connection_->call(&Stub::Execute, wire::encode(request)));
}

std::size_t Client::remove(const std::vector<std::string>& names, bool missing_ok) const {
  v1::DeleteRequest request;
  for (const std::string& name : names) {
    check_name(name);
    request.add_names(name);
  }
  request.set_missing_ok(missing_ok);
  return connection_->call(&Stub::Delete, request).deleted_count();
}

ArrayInfo Client::stat(const std::string& name) const {
  check_array_name(name);
  v1::StatRequest request;
  request.set_name(name);
  return wire::decode(connection_->call(&Stub::Stat, request).array());
}

std::vector<ArrayInfo> Client::list(const std::string& prefix) const {
  if (!prefix.empty()) check_name(prefix);
  std::vector<ArrayInfo> arrays;
  v1::ListRequest request;
  request.set_prefix(prefix);
  while (true) {
    const v1::ListResponse page = connection_->call(&Stub::List, request);
    std::ranges::move(wire::decode_all(page.arrays()), std::back_inserter(arrays));
    if (page.next_page_token().empty()) return arrays;
    request.set_page_token(page.next_page_token());
  }
}

ServerInfo Client::info() const {
  return wire::decode(connection_->call(&Stub::GetServerInfo, v1::GetServerInfoRequest()));
}

std::vector<OpInfo> Client::ops() const {
  return wire::decode_all(connection_->call(&Stub::ListOps, v1::ListOpsRequest()).ops());
}

Version Client::upload(std::span<const ArraySpec> arrays,
                       const std::function<void(std::span<std::byte>)>& fill,
                       const UploadOptions& options) const {
  std::size_t unsent = 0;
  for (const ArraySpec& spec : arrays) {
    check_array_name(spec.name);
    unsent += spec.type.size_bytes();
  }
  const auto context = connection_->new_context();
  v1::UploadResponse response;
  const auto writer = connection_->stub().Upload(context.get(), &response);

  v1::UploadRequest message;
  *message.mutable_options() = wire::encode(options);
  // A write fails once the server has refused the upload, and Finish then gives the reason.
  for (bool goes_on = true; goes_on;) {
    const std::size_t declared = std::min(arrays.size(), wire::kArraysPerMessage);
    wire::encode_all(arrays.first(declared), message.mutable_arrays());
    arrays = arrays.subspan(declared);
    if (arrays.empty()) {
      std::string& data = *message.mutable_data();
      data.resize(std::min(unsent, wire::kChunkBytes));
      fill(std::as_writable_bytes(std::span(data)));
      unsent -= data.size();
    }
    goes_on = writer->Write(message) && (!arrays.empty() || unsent > 0);
    message.clear_options();
    message.clear_arrays();
  }
  writer->WritesDone();
  connection_->check(writer->Finish());
  return response.version();
}

void Client::download(const Query& query, const std::function<void(const ArrayInfo&)>& begin,
                      const std::function<void(std::span<const std::byte>)>& take) const {
  check_name(query.name);
  check_names(query.ops);
  const auto context = connection_->new_context();
  const auto reader = connection_->stub().Download(context.get(), wire::encode(query));

  DownloadSplitter splitter(begin, take);
  for (v1::DownloadResponse message; reader->Read(&message);) splitter.add(message);
  connection_->check(reader->Finish());
  splitter.finish();
}

}  // namespace tensorhold
