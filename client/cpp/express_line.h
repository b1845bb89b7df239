#pragma once

#include <optional>
#include <string>

#include "client/cpp/raw_call.h"
#include "engine/core/tape.h"
#include "proto/stream_socket.h"
#include "tensorhold/v1/tensorhold.pb.h"

namespace tensorhold {

/// A client's end of an express connection. Its calls block, and after one has thrown it is of no
/// more use. One thread uses it at a time, but any may hang up.
class ExpressLine {
 public:
  /// Gives none unless the server with that id answers at the address, and in time.
  static std::optional<ExpressLine> dial(const std::string& address, const std::string& server_id,
                                         const std::string& authorization, Deadline deadline,
                                         const std::stop_token& stop);

  void write_stripe(const v1::Stripe& stripe, const ReadableTape& data, Deadline deadline);
  void read_stripe(const v1::Stripe& stripe, const WritableTape& data, Deadline deadline);

  /// Between calls: false if the server has hung up.
  bool is_open() const;

  void hang_up() const { socket_.hang_up(); }

 private:
  ExpressLine(Descriptor socket, std::string authorization);

  void send_request(v1::ExpressRequest& request);
  void receive_response();

  void send(const ReadableTape& data);
  void receive(const WritableTape& data);
  void await(short event) const;

  wire::StreamSocket socket_;
  std::string authorization_;
  /// Of the call in progress.
  Deadline deadline_;
};

}  // namespace tensorhold
