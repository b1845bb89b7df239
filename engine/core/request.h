// What a client asks for. proto/tensorhold/v1/tensorhold.proto documents each field.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "engine/core/array.h"
#include "engine/core/operand.h"

namespace tensorhold {

using Reals = std::vector<double>;
using IntegerLists = std::vector<Integers>;
using Attribute =
    std::variant<bool, std::int64_t, double, std::string, Integers, Reals, IntegerLists>;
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

/// An array or a group to download; with ops, as they leave it. They may write only temporaries.
struct Query {
  std::string name;
  std::vector<Op> ops{};
  std::vector<std::string> temporaries{};
};

struct UploadOptions {
  std::string device{};
  std::string replace_group{};
  std::vector<Precondition> preconditions{};
};

}  // namespace tensorhold
