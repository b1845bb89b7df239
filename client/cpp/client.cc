#include "tensorhold/client.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "client/cpp/connection.h"
#include "client/cpp/transfers.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold {
namespace {

using Stub = Connection::Stub;

/// Stores arrays that are in memory.
Version put_all(const Client& client, const std::vector<ArraySpec>& specs,
                const std::vector<std::span<const std::byte>>& data, const UploadOptions& options) {
  auto next = data.begin();
  std::span<const std::byte> unsent;
  const auto source = [&](std::size_t offset, std::span<std::byte> buffer) {
    if (offset == 0) {
      next = data.begin();
      unsent = {};
    }
    while (!buffer.empty()) {
      if (unsent.empty()) unsent = *next++;
      const std::size_t size = std::min(buffer.size(), unsent.size());
      std::ranges::copy(unsent.first(size), buffer.begin());
      buffer = buffer.subspan(size);
      unsent = unsent.subspan(size);
    }
  };
  return client.upload(specs, source, options);
}

/// Reads an array or a group into memory, with its name taken off the front of each name.
Group get_all(const Client& client, const Query& query) {
  Group group;
  client.download(query, [&](std::span<const ArrayInfo> arrays, const ByteReader& read) {
    group.clear();
    for (const ArrayInfo& info : arrays) {
      std::vector<std::byte> bytes(info.type.size_bytes());
      read(bytes);
      group.emplace(info.name.substr(query.name.size()), Array(info.type, std::move(bytes)));
    }
  });
  return group;
}

v1::StatResponse stat_of(Connection& connection, const std::string& name) {
  v1::StatRequest request;
  request.set_name(name);
  return connection.call(&Stub::Stat, request);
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

}  // namespace

UploadOptions contribution_to(const std::string& sum, double weight,
                              const std::string& contributor) {
  Op op{"contribute", {kContribution}, {sum}, {{"weight", weight}}};
  if (!contributor.empty()) op.attributes.emplace("contributor", contributor);
  return {.ops = {std::move(op)}, .temporaries = {kContribution}};
}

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
  return put_all(*this, specs, data, options);
}

Version Client::contribute(const std::string& sum, const Group& model, double weight,
                           const std::string& contributor) const {
  return put_group(kContribution, model, contribution_to(sum, weight, contributor));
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

Version Client::rename(const std::string& from, const std::string& to) const {
  return execute({.ops = {{"rename", {from}, {to}}}}).version;
}

std::size_t Client::remove(const std::vector<std::string>& names, bool missing_ok) const {
  for (const std::string& name : names) check_name(name);
  return connection_->call(&Stub::Delete, wire::encode(Deletion{names, missing_ok}))
      .deleted_count();
}

Arrival Client::wait(const Expectation& expectation,
                     std::optional<std::chrono::milliseconds> timeout) const {
  check_name(expectation.name);
  try {
    return wire::decode(connection_->call(&Stub::Wait, wire::encode(expectation), timeout));
  } catch (const Error& error) {
    throw error.within("waiting for " + quote(expectation.name));
  }
}

Lifetime Client::scratch() const { return {.session = connection_->session()}; }

ArrayInfo Client::stat(const std::string& name) const {
  check_array_name(name);
  return wire::decode(stat_of(*connection_, name).array());
}

GroupInfo Client::stat_group(const std::string& name) const {
  check_group_name(name);
  return wire::decode(stat_of(*connection_, name).group());
}

std::vector<ArrayInfo> Client::list(const std::string& prefix) const {
  if (!prefix.empty()) check_name(prefix);
  v1::ListRequest request;
  request.set_prefix(prefix);
  std::vector<ArrayInfo> arrays;
  connection_->persist([&](grpc::ClientContext& context, double /*age_seconds*/) {
    arrays.clear();
    const auto reader = connection_->stub().List(&context, request);
    for (v1::ListResponse message; reader->Read(&message);) {
      std::ranges::move(wire::decode_all(message.arrays()), std::back_inserter(arrays));
    }
    Connection::check(reader->Finish());
  });
  return arrays;
}

ServerInfo Client::info() const {
  return wire::decode(connection_->call(&Stub::GetServerInfo, v1::GetServerInfoRequest()));
}

std::vector<OpInfo> Client::ops() const {
  return wire::decode_all(connection_->call(&Stub::ListOps, v1::ListOpsRequest()).ops());
}

Version Client::upload(std::span<const ArraySpec> arrays, const ByteSource& source,
                       const UploadOptions& options) const {
  for (const ArraySpec& spec : arrays) check_array_name(spec.name);
  check_names(options.ops);
  v1::UploadOptions encoded = wire::encode(options);
  Version version = 0;
  connection_->persist([&](grpc::ClientContext& context, double age_seconds) {
    Connection::stamp(*encoded.mutable_id(), age_seconds);
    version = send_upload(connection_->stub(), context, encoded, arrays, source);
  });
  return version;
}

void Client::download(const Query& query, const Receiver& receive) const {
  check_name(query.name);
  check_names(query.ops);
  const v1::DownloadRequest request = wire::encode(query);
  connection_->persist([&](grpc::ClientContext& context, double /*age_seconds*/) {
    receive_download(connection_->stub(), context, request, receive);
  });
}

}  // namespace tensorhold
