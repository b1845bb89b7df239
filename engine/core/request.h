// What a client asks for. proto/tensorhold/v1/tensorhold.proto documents each field.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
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

/// 0 stands for none.
using SessionId = std::uint64_t;

/// When the arrays that a call writes are to be deleted. By default, never.
struct Lifetime {
  std::optional<double> ttl_seconds{};
  SessionId session = 0;
};

/// Makes a write count once, however often it is sent.
struct RequestId {
  /// Empty for none.
  std::string text{};
  /// For a retry: how long ago the first attempt began.
  double age_seconds = 0;
};

/// A list of ops that runs all or nothing.
struct Request {
  std::vector<Op> ops{};
  std::vector<std::string> temporaries{};
  std::vector<Precondition> preconditions{};
  std::vector<std::string> fetch{};
  Lifetime lifetime{};
  RequestId request_id{};
};

struct DeleteOptions {
  /// Whether to pass over names that do not exist.
  bool missing_ok = false;
  std::vector<Precondition> preconditions{};
  RequestId request_id{};
};

struct Deletion {
  std::vector<std::string> names;
  DeleteOptions options{};
};

/// An array or a group to download; with ops, as they leave it. They may write only temporaries.
struct Query {
  std::string name;
  std::vector<Op> ops{};
  std::vector<std::string> temporaries{};
};

struct PutOptions {
  std::string device{};
  std::string replace_group{};
  std::vector<Precondition> preconditions{};
  /// Run on the uploaded arrays, in the step that makes them appear.
  std::vector<Op> ops{};
  std::vector<std::string> temporaries{};
  Lifetime lifetime{};
  RequestId request_id{};
};

/// What to wait for. With no count, it is an array or a group; only what is newer counts.
struct Expectation {
  std::string name;
  Version newer_than = 0;
  /// How many groups must lie directly in the group `name`; or else how many arrays, at any depth.
  std::size_t groups = 0;
  std::size_t arrays = 0;
  /// Or else how many the running sum `name` must have.
  std::size_t contributions = 0;
};

}  // namespace tensorhold
