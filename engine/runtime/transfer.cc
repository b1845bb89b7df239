#include "engine/runtime/transfer.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/runtime/placement.h"
#include "engine/runtime/sweep.h"
#include "engine/runtime/views.h"

namespace tensorhold {
namespace {

void check_names(const std::vector<ArraySpec>& specs, const UploadOptions& options) {
  if (specs.empty()) reject("the upload declares no arrays");
  const std::string& group = options.replace_group;
  if (!group.empty()) check_group_name(group);
  std::set<std::string_view> seen;
  for (const ArraySpec& spec : specs) {
    check_array_name(spec.name);
    if (!seen.insert(spec.name).second) reject("the upload declares {} twice", quote(spec.name));
    if (!spec.name.starts_with(group)) {
      reject("{} is not in {}, the group being replaced", quote(spec.name), quote(group));
    }
  }
  for (const Precondition& precondition : options.preconditions)
    check_array_name(precondition.name);
}

std::vector<DeviceArray> check_and_allocate(const Machine& machine,
                                            const std::vector<ArraySpec>& specs,
                                            const UploadOptions& options) {
  check_names(specs, options);
  std::vector<ArrayType> types;
  types.reserve(specs.size());
  for (const ArraySpec& spec : specs) types.push_back(spec.type);
  return allocate(machine, types, Placement::named(machine, options.device));
}

DeviceArray to_row_major(Workspace& workspace, const DeviceArray& received,
                         const UploadOptions& options) {
  const Shape& shape = received.type.shape();
  const Layout columns = transpose(Layout::dense({shape.rbegin(), shape.rend()}), {});
  if (columns.is_dense()) return received;
  DeviceArray rows =
      workspace.new_array(received.type, {received.device(), !options.device.empty()});
  RouteLog unreported;
  copy_view(workspace, ArrayView::of(received).with(columns), ArrayView::of(rows), unreported);
  return rows;
}

}  // namespace

ArrayCursor::ArrayCursor(std::vector<DeviceArray> arrays) : arrays_(std::move(arrays)) {
  for (const DeviceArray& array : arrays_) total_ += array.type.size_bytes();
}

ArrayCursor::Run ArrayCursor::advance(std::size_t most) {
  while (offset_ == arrays_.at(index_).type.size_bytes()) {
    ++index_;
    offset_ = 0;
  }
  const DeviceArray& array = arrays_[index_];
  const std::span bytes(array.data() + offset_, std::min(most, array.type.size_bytes() - offset_));
  offset_ += bytes.size();
  passed_ += bytes.size();
  return {array.device(), bytes};
}

Upload::Upload(Machine& machine, std::vector<ArraySpec> arrays, UploadOptions options)
    : machine_(&machine),
      specs_(std::move(arrays)),
      options_(std::move(options)),
      cursor_(check_and_allocate(machine, specs_, options_)) {}

void Upload::write(std::span<const std::byte> bytes) {
  if (bytes.size() > cursor_.remaining()) {
    reject("the upload declares {} bytes, but at least {} arrived", cursor_.total(),
           cursor_.total() - cursor_.remaining() + bytes.size());
  }
  Schedule schedule(*machine_);
  RouteLog unreported;
  while (!bytes.empty()) {
    const auto [device, run] = cursor_.advance(bytes.size());
    schedule_copy(schedule, {kHostId, bytes.data()}, {device, run.data()}, run.size(), unreported);
    bytes = bytes.subspan(run.size());
  }
  schedule.run();
}

Claims Upload::check_complete() const {
  if (cursor_.remaining() > 0) {
    reject("the upload declares {} bytes, but ended after {}", cursor_.total(),
           cursor_.total() - cursor_.remaining());
  }
  std::vector<std::string> reads;
  reads.reserve(options_.preconditions.size());
  for (const Precondition& precondition : options_.preconditions)
    reads.push_back(precondition.name);
  std::vector<std::string> writes;
  writes.reserve(specs_.size() + 1);
  for (const ArraySpec& spec : specs_) writes.push_back(spec.name);
  if (!options_.replace_group.empty()) writes.push_back(options_.replace_group);
  return {std::move(reads), NameSet(std::move(writes))};
}

Version Upload::commit(Store& store) const {
  Workspace workspace(*machine_, store, {}, {});
  Transaction& transaction = workspace.transaction();
  transaction.require(options_.preconditions);
  if (!options_.replace_group.empty()) transaction.erase(options_.replace_group);
  for (std::size_t i = 0; i < specs_.size(); ++i) {
    const DeviceArray& received = cursor_.arrays()[i];
    transaction.slot(specs_[i].name)
        .replace(specs_[i].is_column_major ? to_row_major(workspace, received, options_)
                                           : received);
  }
  workspace.schedule().run();
  return store.commit(transaction.take_changes());
}

Download::Download(Machine& machine, std::vector<ArrayInfo> infos, std::vector<DeviceArray> arrays)
    : machine_(&machine), infos_(std::move(infos)), cursor_(std::move(arrays)) {}

Download Download::open(Machine& machine, Transaction& transaction, const std::string& name) {
  std::vector<ArrayInfo> infos;
  std::vector<DeviceArray> arrays;
  for (std::string& member : transaction.expand_existing(name)) {
    const auto& [array, version] = transaction.read(member);
    infos.push_back({std::move(member), array.type, version, machine.name(array.device())});
    arrays.push_back(array);
  }
  return {machine, std::move(infos), std::move(arrays)};
}

void Download::read(std::span<std::byte> bytes) {
  Schedule schedule(*machine_);
  RouteLog unreported;
  while (!bytes.empty()) {
    const auto [device, run] = cursor_.advance(bytes.size());
    schedule_copy(schedule, {device, run.data()}, {kHostId, bytes.data()}, run.size(), unreported);
    bytes = bytes.subspan(run.size());
  }
  schedule.run();
}

}  // namespace tensorhold
