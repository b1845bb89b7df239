// An op as the server lists it. proto/tensorhold/v1/tensorhold.proto documents each field.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tensorhold {

/// The values are those of the wire contract.
enum class AttributeType : std::uint8_t {
  kFlag = 1,
  kInteger,
  kReal,
  kText,
  kIntegers,
  kReals,
  kIntegerLists
};

constexpr std::string_view to_string(AttributeType type) {
  switch (type) {
    case AttributeType::kFlag: return "flag";
    case AttributeType::kInteger: return "integer";
    case AttributeType::kReal: return "real";
    case AttributeType::kText: return "text";
    case AttributeType::kIntegers: return "integers";
    case AttributeType::kReals: return "reals";
    case AttributeType::kIntegerLists: return "integer_lists";
  }
  return "unknown";
}

struct AttributeInfo {
  std::string name;
  AttributeType type;
  std::string summary;
};

struct Arity {
  static constexpr int kAny = -1;

  int min = 0;
  int max = 0;
};

struct OpInfo {
  std::string name;
  std::string summary;
  Arity inputs;
  Arity outputs;
  std::vector<AttributeInfo> attributes{};
  std::string category{};
};

}  // namespace tensorhold
