// The calls that hand one request to the engine, or answer it at once.
#include <memory>
#include <string>
#include <utility>

#include "engine/core/name.h"
#include "engine/ops/op_table.h"
#include "proto/in_arena.h"
#include "proto/wire.h"
#include "server/calls.h"
#include "server/snapshots.h"

namespace tensorhold {
namespace {

class ExecuteCall final : public ServerCall {
 public:
  using ServerCall::ServerCall;

  void open() {
    const wire::InArena<v1::ExecuteRequest> message;
    take_request(*message);
    const auto request = std::make_shared<const Request>(decode_for(permit(), *message));
    // This keeps the request, so that taking it apart comes after the reply.
    after(backend().engine.execute(request, cancellation()),
          [this, request](const Response& result) {
            const wire::InArena<v1::ExecuteResponse> response;
            wire::encode(result, *response);
            respond(*response);
          });
  }
};

class DeleteCall final : public ServerCall {
 public:
  using ServerCall::ServerCall;

  void open() {
    Deletion deletion = wire::decode(take_request<v1::DeleteRequest>());
    permit().confine(deletion.options.request_id);
    after(backend().engine.remove(std::move(deletion), cancellation()), [this](std::size_t count) {
      v1::DeleteResponse response;
      response.set_deleted_count(count);
      respond(response);
    });
  }
};

class StatCall final : public ServerCall {
 public:
  using ServerCall::ServerCall;

  void open() {
    const std::string name = take_request<v1::StatRequest>().name();
    permit().check_read(name);
    backend().engine.watchdog().check();
    v1::StatResponse response;
    if (is_group(name)) {
      *response.mutable_group() = wire::encode(backend().engine.stat_group(name));
    } else {
      *response.mutable_array() = wire::encode(backend().engine.stat(name));
    }
    respond(response);
  }
};

class SnapshotCall final : public ServerCall {
 public:
  using ServerCall::ServerCall;

  void open() {
    permit().check_unconfined_write();
    if (backend().snapshots == nullptr)
      fail(ErrorCode::kFailedPrecondition, "the server was started without --data-dir");
    backend().snapshots->request(
        then<SnapshotInfo>([this](const SnapshotInfo& info) { respond(wire::encode(info)); }));
  }
};

class ServerInfoCall final : public ServerCall {
 public:
  using ServerCall::ServerCall;

  void open() {
    ServerInfo info = backend().engine.describe(permit().prefix);
    info.read_only = permit().read_only;
    info.prefix = permit().prefix;
    v1::GetServerInfoResponse response = wire::encode(info);
    response.set_shared_memory_socket(backend().shared_memories.socket_name());
    response.set_express_id(backend().express_id);
    respond(response);
  }
};

class StatsCall final : public ServerCall {
 public:
  using ServerCall::ServerCall;

  void open() {
    Stats stats = backend().engine.activity().read();
    stats.calls_in_progress = backend().gate.calls_in_progress() - 1;  // Not this one.
    stats.waits = backend().gate.waits();
    respond(wire::encode(stats));
  }
};

class ListOpsCall final : public ServerCall {
 public:
  using ServerCall::ServerCall;

  void open() {
    v1::ListOpsResponse response;
    for (const OpDefinition& op : op_table()) *response.add_ops() = wire::encode(op.info);
    respond(response);
  }
};

}  // namespace

void start_execute(Opening opening) { start_call<ExecuteCall>(std::move(opening)); }
void start_delete(Opening opening) { start_call<DeleteCall>(std::move(opening)); }
void start_stat(Opening opening) { start_call<StatCall>(std::move(opening)); }
void start_snapshot(Opening opening) { start_call<SnapshotCall>(std::move(opening)); }
void start_stats(Opening opening) { start_call<StatsCall>(std::move(opening)); }
void start_list_ops(Opening opening) { start_call<ListOpsCall>(std::move(opening)); }

void start_server_info(Opening opening) { start_call<ServerInfoCall>(std::move(opening)); }

}  // namespace tensorhold
