#pragma once

#include <google/protobuf/descriptor.h>
#include <grpcpp/support/byte_buffer.h>

#include <cstddef>

namespace tensorhold {

/// About the memory that a message will take once it is parsed and decoded, which can be a hundred
/// times its size. Throws kResourceExhausted for one with far more parts than any real request has.
/// Whether it is well formed is for the parser to say.
std::size_t weigh(grpc::ByteBuffer& message, const google::protobuf::Descriptor& type);

}  // namespace tensorhold
