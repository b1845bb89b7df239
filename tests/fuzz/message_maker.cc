#include "tests/fuzz/message_maker.h"

#include <algorithm>
#include <limits>

#include "engine/core/dtype.h"
#include "engine/ops/op_table.h"

namespace tensorhold::testing {
namespace {

using Field = google::protobuf::FieldDescriptor;
using Integer = std::numeric_limits<std::int64_t>;
using Real = std::numeric_limits<double>;

/// The request fuzzer stores the first of these.
constexpr std::array kNames = {"matrix", "other", "square", "row", "indices", "mask", "empty",
                               "one",    "a/",    "b/",     "a/w", "x",       "y",    "new/"};
constexpr std::array kWords = {"cpu",     "float32", "int8",  "bfloat16", "uint64", "bool",
                               "float64", "float16", "int64", "C",        "F",      "cuda:0"};
constexpr auto kIntegers =
    std::to_array<std::int64_t>({0, 1, 2, 3, -1, 4, 6, -2, 12, 33, 4097, 1L << 31, 1L << 32,
                                 1L << 62, Integer::max(), Integer::min()});
constexpr auto kReals =
    std::to_array<double>({1, 0.25, 0, -1, 3, 1e-45, 1e39, 1e19, Real::max(), Real::denorm_min(),
                           Real::infinity(), Real::quiet_NaN()});

}  // namespace

std::size_t MessageMaker::choose(std::size_t count) {
  const std::string byte = take(1);
  return byte.empty() ? 0 : static_cast<std::uint8_t>(byte[0]) % count;
}

std::string MessageMaker::take(std::size_t size) {
  const auto taken = bytes_.first(std::min(size, bytes_.size()));
  bytes_ = bytes_.subspan(taken.size());
  return {taken.begin(), taken.end()};
}

std::int64_t MessageMaker::integer() {
  return is_rare() ? static_cast<std::int8_t>(choose(256)) : pick(kIntegers);
}

double MessageMaker::real() {
  return is_rare() ? static_cast<double>(integer()) / 8 : pick(kReals);
}

std::string MessageMaker::text(const std::string& field) {
  if (field == "data" || is_rare()) return take(choose(64));
  return field == "device" || field == "text" ? pick(kWords) : pick(kNames);
}

void MessageMaker::fill(google::protobuf::Message& message) {
  if (is_rare()) return fill_fields(message);
  if (auto* op = dynamic_cast<v1::Op*>(&message)) return fill_op(*op);
  if (auto* array = dynamic_cast<v1::InlineArray*>(&message)) return fill_inline(*array);
  fill_fields(message);
}

void MessageMaker::fill_fields(google::protobuf::Message& message) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    for (std::size_t left = choose(field.is_repeated() ? 4 : 2); left > 0; --left) {
      add_value(message, field);
    }
  }
}

void MessageMaker::add_value(google::protobuf::Message& message, const Field& field) {
  using Reflection = google::protobuf::Reflection;
  const Reflection& reflection = *message.GetReflection();
  const auto put = [&](auto add, auto set, auto value) {
    (reflection.*(field.is_repeated() ? add : set))(&message, &field, value);
  };
  switch (field.cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      return fill(field.is_repeated() ? *reflection.AddMessage(&message, &field)
                                      : *reflection.MutableMessage(&message, &field));
    case Field::CPPTYPE_STRING: {
      const std::string value = text(std::string(field.name()));
      return field.is_repeated() ? reflection.AddString(&message, &field, value)
                                 : reflection.SetString(&message, &field, value);
    }
    case Field::CPPTYPE_INT64: return put(&Reflection::AddInt64, &Reflection::SetInt64, integer());
    case Field::CPPTYPE_UINT64:
      return put(&Reflection::AddUInt64, &Reflection::SetUInt64, integer());
    case Field::CPPTYPE_DOUBLE: return put(&Reflection::AddDouble, &Reflection::SetDouble, real());
    case Field::CPPTYPE_BOOL: return put(&Reflection::AddBool, &Reflection::SetBool, true);
    case Field::CPPTYPE_ENUM:
      return put(&Reflection::AddEnumValue, &Reflection::SetEnumValue,
                 static_cast<int>(choose(16)));
    default: return;
  }
}

void MessageMaker::fill_op(v1::Op& op) {
  const OpInfo info = pick(op_table()).info;
  op.set_name(info.name);
  add_operands(info.inputs, *op.mutable_inputs());
  add_operands(info.outputs, *op.mutable_outputs());
  for (const AttributeInfo& attribute : info.attributes) {
    // An attribute's fields have the numbers of their types.
    const Field* field =
        v1::Attribute::descriptor()->FindFieldByNumber(static_cast<int>(attribute.type));
    if (choose(2) == 0) add_value((*op.mutable_attributes())[attribute.name], *field);
  }
}

void MessageMaker::add_operands(Arity arity,
                                google::protobuf::RepeatedPtrField<v1::Operand>& operands) {
  const int spare = arity.max == Arity::kAny ? 4 : arity.max - arity.min;
  for (std::size_t left = arity.min + choose(spare + 1); left > 0; --left) {
    v1::Operand& operand = *operands.Add();
    operand.set_name(pick(kNames));
    if (choose(4) == 3) fill(operand);
  }
}

void MessageMaker::fill_inline(v1::InlineArray& array) {
  const Dtype dtype = pick(kAllDtypes);
  array.set_dtype(static_cast<v1::Dtype>(dtype));
  std::size_t size = size_of(dtype);
  for (std::size_t rank = choose(4); rank > 0; --rank) {
    const std::size_t extent = choose(6);
    array.add_shape(static_cast<std::int64_t>(extent));
    size *= extent;
  }
  array.set_data(take(std::min<std::size_t>(size, 32)));
  array.mutable_data()->resize(size);
}

}  // namespace tensorhold::testing
