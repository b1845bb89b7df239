// What a client asks for. proto/tensorhold/v1/tensorhold.proto documents each field.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "engine/core/array.h"

namespace tensorhold {

/// An input or an output of an op: the name of an array or a group, or a small array by value.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a list of operands reads as {"a", "b"}.
  Operand(std::string name) : source_(std::move(name)) {}
  Operand(const char* name) : source_(name) {}
  Operand(Array array) : source_(std::move(array)) {}
  // NOLINTEND(google-explicit-constructor)

  /// Each is null unless the operand is of that kind.
  const std::string* name() const { return std::get_if<std::string>(&source_); }
  const Array* array() const { return std::get_if<Array>(&source_); }

 private:
  std::variant<std::string, Array> source_;
};

using Integers = std::vector<std::int64_t>;
using Reals = std::vector<double>;
using Attribute = std::variant<bool, std::int64_t, double, std::string, Integers, Reals>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Op {
  std::string name;
  std::vector<Operand> inputs{};
  std::vector<Operand> outputs{};
  Attributes attributes{};
  std::string device{};
};

struct Precondition {
  std::string name;
  Version version = 0;
};

/// A list of ops that runs all or nothing.
struct Request {
  std::vector<Op> ops{};
  std::vector<std::string> temporaries{};
  std::vector<Precondition> preconditions{};
  std::vector<std::string> fetch{};
};

struct UploadOptions {
  std::string device{};
  std::string replace_group{};
  std::vector<Precondition> preconditions{};
};

}  // namespace tensorhold
