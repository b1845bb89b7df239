#pragma once

#include <google/protobuf/message.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "engine/core/op_info.h"
#include "tensorhold/v1/tensorhold.pb.h"

namespace tensorhold::testing {

/// Spends a fuzzer's bytes on messages of the contract. Most choices are ones that a server takes,
/// since random bytes would seldom get past its first checks. Once the bytes are spent, every
/// choice is the first.
class MessageMaker {
 public:
  explicit MessageMaker(std::span<const std::uint8_t> bytes) : bytes_(bytes) {}

  /// Below a count of at most 256.
  std::size_t choose(std::size_t count);

  /// Up to so many, as they are.
  std::string take(std::size_t size);

  void fill(google::protobuf::Message& message);

 private:
  template <class Choices>
  const auto& pick(const Choices& choices) {
    return choices[choose(std::size(choices))];
  }

  bool is_rare() { return choose(32) == 31; }

  std::int64_t integer();
  double real();
  std::string text(const std::string& field);

  void fill_fields(google::protobuf::Message& message);
  void add_value(google::protobuf::Message& message,
                 const google::protobuf::FieldDescriptor& field);
  void fill_op(v1::Op& op);
  void add_operands(Arity arity, google::protobuf::RepeatedPtrField<v1::Operand>& operands);
  void fill_inline(v1::InlineArray& array);

  std::span<const std::uint8_t> bytes_;
};

}  // namespace tensorhold::testing
