#include "engine/runtime/transfer.h"

#include <set>
#include <string_view>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/runtime/execution.h"
#include "engine/runtime/views.h"

namespace tensorhold {
namespace {

void check_names(const std::vector<ArraySpec>& specs, const std::string& group) {
  if (specs.empty()) reject("the upload declares no arrays");
  if (!group.empty()) check_group_name(group);
  std::set<std::string_view> seen;
  for (const ArraySpec& spec : specs) {
    check_array_name(spec.name);
    if (!seen.insert(spec.name).second) reject("the upload declares {} twice", quote(spec.name));
    if (!spec.name.starts_with(group)) {
      reject("{} is not in {}, the group being replaced", quote(spec.name), quote(group));
    }
  }
}

DeviceArray to_row_major(Workspace& workspace, const DeviceArray& received, Placement placement) {
  const Shape& shape = received.type.shape();
  const Layout columns = transpose(Layout::dense({shape.rbegin(), shape.rend()}), {});
  if (columns.is_dense()) return received;
  DeviceArray rows = workspace.new_array(received.type, {received.device(), placement.is_required});
  RouteLog unreported;
  copy_view(workspace, ArrayView::of(received).with(columns), ArrayView::of(rows), unreported);
  return rows;
}

}  // namespace

Upload::Upload(Machine& machine, std::vector<ArraySpec> arrays, PutOptions options)
    : machine_(&machine),
      specs_(std::move(arrays)),
      replaced_group_(std::move(options.replace_group)),
      need_{.placement = Placement::named(machine, options.device)},
      request_{std::move(options.ops),
               std::move(options.temporaries),
               std::move(options.preconditions),
               {},
               options.lifetime,
               std::move(options.request_id)} {
  check_names(specs_, replaced_group_);
  const NameSet temporaries(request_.temporaries);
  std::vector<std::string> stored;
  for (const ArraySpec& spec : specs_) {
    if (!temporaries.contains(spec.name)) stored.push_back(spec.name);
    if (__builtin_add_overflow(need_.size_bytes, spec.type.size_bytes(), &need_.size_bytes)) {
      fail(ErrorCode::kResourceExhausted, "the upload declares more bytes than 64 bits can count");
    }
    // A running sum has a float64 for each element.
    need_.result_bytes += spec.type.element_count() * sizeof(double);
  }
  is_passing_ = stored.empty();
  if (!replaced_group_.empty() && !temporaries.contains(replaced_group_))
    stored = {replaced_group_};
  claims_ = check_request(request_, std::move(stored));
}

void Upload::allocate(Intake::Pass pass) {
  std::vector<ArrayType> types;
  types.reserve(specs_.size());
  for (const ArraySpec& spec : specs_) types.push_back(spec.type);
  ArrayTape tape(*machine_, tensorhold::allocate(*machine_, types, need_.placement));
  cargo_ = std::make_shared<Cargo>(Cargo::Direction::kUpload, std::move(tape), std::move(pass));
}

void Upload::bind(Workspace& workspace) const {
  Transaction& transaction = workspace.transaction();
  if (!replaced_group_.empty()) transaction.erase(replaced_group_);
  for (std::size_t i = 0; i < specs_.size(); ++i) {
    const DeviceArray& received = cargo_->tape().arrays().at(i);
    // Shared, because the request may be planned again from these very bytes.
    transaction.slot(specs_[i].name) = {
        StoredArray{specs_[i].column_major ? to_row_major(workspace, received, need_.placement)
                                           : received},
        Sharing::kShared, true};
  }
}

Download Download::open(Machine& machine, Transaction& transaction, const std::string& name) {
  std::vector<ArrayInfo> infos;
  std::vector<DeviceArray> arrays;
  for (std::string& member : transaction.expand_existing(name)) {
    const StoredArray& stored = transaction.read(member);
    infos.push_back(describe_array(machine, std::move(member), stored));
    arrays.push_back(stored.array);
  }
  return {std::move(infos), std::make_shared<Cargo>(Cargo::Direction::kDownload,
                                                    ArrayTape(machine, std::move(arrays)))};
}

}  // namespace tensorhold
