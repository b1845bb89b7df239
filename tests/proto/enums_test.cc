// The codec casts between the engine's enums and the contract's, so their values must agree.
#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>

#include "proto/wire.h"

namespace tensorhold {
namespace {

template <class Own, class Contract>
void expect_same_names(const std::string& prefix) {
  const auto* values = google::protobuf::GetEnumDescriptor<Contract>();
  for (int i = 1; i < values->value_count(); ++i) {
    std::string name(to_string(static_cast<Own>(values->value(i)->number())));
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::toupper(c); });
    EXPECT_EQ(prefix + name, values->value(i)->name());
  }
}

TEST(Contract, HasTheEnginesEnumValues) {
  expect_same_names<Dtype, v1::Dtype>("DTYPE_");
  expect_same_names<Route, v1::Route>("ROUTE_");
  expect_same_names<LinkState, v1::LinkState>("LINK_STATE_");
  expect_same_names<AttributeType, v1::AttributeType>("ATTRIBUTE_TYPE_");
}

TEST(Contract, HasTheEnginesErrorCodes) {
  using enum ErrorCode;
  for (const auto& [own, standard] : {std::pair(kCancelled, grpc::CANCELLED),
                                      {kInvalidArgument, grpc::INVALID_ARGUMENT},
                                      {kNotFound, grpc::NOT_FOUND},
                                      {kResourceExhausted, grpc::RESOURCE_EXHAUSTED},
                                      {kAborted, grpc::ABORTED},
                                      {kInternal, grpc::INTERNAL},
                                      {kUnavailable, grpc::UNAVAILABLE},
                                      {kDataLoss, grpc::DATA_LOSS},
                                      {kUnauthenticated, grpc::UNAUTHENTICATED}}) {
    EXPECT_EQ(wire::encode(Error(own, "")).error_code(), standard);
  }
}

}  // namespace
}  // namespace tensorhold
