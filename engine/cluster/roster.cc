#include "engine/cluster/roster.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/ops/layout.h"

namespace tensorhold {
namespace {

bool suits(const Collective& collective, const ArrayType& own, const ArrayType& theirs) {
  if (collective.kind != Collective::Kind::kConcat) return own == theirs;
  Shape shape = own.shape();
  const std::size_t axis = check_axis(collective.axis, shape.size());
  if (shape.size() == theirs.shape().size()) shape[axis] = theirs.shape()[axis];
  return own.dtype() == theirs.dtype() && shape == theirs.shape();
}

}  // namespace

std::string encode_roster(const Roster& roster) {
  nlohmann::json list = nlohmann::json::array();
  for (const ArraySpec& member : roster)
    list.push_back({member.name, member.type.dtype(), member.type.shape()});
  return list.dump();
}

Roster decode_roster(std::string_view text) {
  Roster roster;
  for (const nlohmann::json& member : nlohmann::json::parse(text)) {
    const Dtype dtype = kAllDtypes.at(member.at(1).get<std::size_t>() - 1);
    roster.push_back({member.at(0).get<std::string>(), {dtype, member.at(2).get<Shape>()}});
  }
  return roster;
}

void check_alike(const Collective& collective, const Roster& own, const Roster& theirs,
                 std::string_view server) {
  const auto [here, there] =
      std::ranges::mismatch(own, theirs, {}, &ArraySpec::name, &ArraySpec::name);
  if (there != theirs.end() && (here == own.end() || there->name < here->name))
    reject("lacks {}, which server {} has", quote(collective.input + there->name), server);
  if (here != own.end())
    reject("has {}, which server {} lacks", quote(collective.input + here->name), server);

  for (std::size_t i = 0; i < own.size(); ++i) {
    try {
      if (suits(collective, own[i].type, theirs[i].type)) continue;
      reject("it is {}, but on server {} it is {}", to_string(own[i].type), server,
             to_string(theirs[i].type));
    } catch (const Error& error) {
      throw error.within(quote(collective.input + own[i].name));
    }
  }
}

}  // namespace tensorhold
