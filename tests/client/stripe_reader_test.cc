// The client's reading of stripes, from a server whose answers each test chooses.
#include "client/cpp/stripe_reader.h"

#include <grpcpp/grpcpp.h>
#include <gtest/gtest.h>

#include <functional>
#include <future>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "client/cpp/dialer.h"
#include "tensorhold/v1/tensorhold.grpc.pb.h"
#include "tests/support/stand_in.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

using namespace std::chrono_literals;

/// One call, as the server sees it.
struct Asked {
  const grpc::ServerContext& context;
  const v1::Stripe& stripe;
  grpc::ServerWriter<v1::ReadStripeResponse>& writer;

  /// Each byte is its offset.
  void send(std::size_t size, std::size_t message_bytes = 1) const {
    v1::ReadStripeResponse message;
    for (std::size_t i = 1; i <= size; ++i) {
      message.mutable_data()->push_back(static_cast<char>(stripe.offset() + i - 1));
      if (i % message_bytes == 0 || i == size) writer.Write(std::exchange(message, {}));
    }
  }

  grpc::Status stall() const {
    while (!context.IsCancelled()) std::this_thread::sleep_for(1ms);
    return grpc::Status::CANCELLED;
  }
};

/// It is called on several threads.
using Answer = std::function<grpc::Status(const Asked&)>;

class Answerer final : public v1::TensorholdService::Service {
 public:
  void answer_with(Answer answer) {
    const std::scoped_lock lock(mutex_);
    answer_ = std::move(answer);
  }

  grpc::Status ReadStripe(grpc::ServerContext* context, const v1::ReadStripeRequest* request,
                          grpc::ServerWriter<v1::ReadStripeResponse>* writer) override {
    return answer()({*context, request->stripe(), *writer});
  }

 private:
  Answer answer() {
    const std::scoped_lock lock(mutex_);
    return answer_;
  }

  std::mutex mutex_;
  Answer answer_;
};

class StripeReading : public ::testing::Test {
 protected:
  StripeReading() {
    const Dialer dialer(server_.address(), {}, 1s);
    while (order.channels.size() < 3) order.channels.push_back(dialer.open_channel());
    order.range.set_offset(100);
  }

  void read(Answer answer) {
    answerer_.answer_with(std::move(answer));
    read_stripes(order, WritableTape(WritableBytes(bytes).first(kSize)));
  }

  void read_with_last_stripe_of(std::size_t size) {
    read([size](const Asked& asked) {
      asked.send(asked.stripe.offset() == 190 ? size : asked.stripe.size_bytes());
      return grpc::Status::OK;
    });
  }

  void expect_whole() const {
    for (std::size_t i = 0; i < kSize; ++i) EXPECT_EQ(bytes[i], static_cast<std::byte>(100 + i));
    EXPECT_EQ(bytes.back(), std::byte{0});
  }

  static constexpr std::size_t kSize = 95;
  StripedRead order{{}, 10, {}, Deadline::max(), {}};
  /// With one to spare.
  std::vector<std::byte> bytes{kSize + 1};

 private:
  Answerer answerer_;
  StandIn server_{answerer_};
};

TEST_F(StripeReading, PutsMessagesOfAnySizeInPlace) {
  for (const std::size_t stripe_bytes : {1, 10, 50, 95, 1000}) {
    order.stripe_bytes = stripe_bytes;
    std::ranges::fill(bytes, std::byte{0});
    read([](const Asked& asked) {
      asked.writer.Write({});
      asked.send(asked.stripe.size_bytes(), 1 + (asked.stripe.offset() % 7));
      return grpc::Status::OK;
    });
    expect_whole();
  }
}

TEST_F(StripeReading, LetsTheOtherLanesPassASlowOne) {
  std::promise<void> last_is_asked;
  read([&](const Asked& asked) {
    if (asked.stripe.offset() == 100) last_is_asked.get_future().wait();
    if (asked.stripe.offset() == 190) last_is_asked.set_value();
    asked.send(asked.stripe.size_bytes());
    return grpc::Status::OK;
  });
  expect_whole();
}

TEST_F(StripeReading, RefusesMoreThanAStripe) {
  expect_error(ErrorCode::kInternal, "more data", [&] { read_with_last_stripe_of(6); });
  EXPECT_EQ(bytes.back(), std::byte{0});
}

TEST_F(StripeReading, RefusesLessThanAStripe) {
  expect_error(ErrorCode::kInternal, "less data", [&] { read_with_last_stripe_of(4); });
}

TEST_F(StripeReading, ThrowsTheFirstFailureAndCancelsTheRest) {
  expect_error(ErrorCode::kDataLoss, "gone", [&] {
    read([](const Asked& asked) {
      asked.send(1);
      if (asked.stripe.offset() != 110) return asked.stall();
      return grpc::Status(grpc::StatusCode::DATA_LOSS, "gone");
    });
  });
}

TEST_F(StripeReading, TakesACallThatTheServerCancelsForAnOutage) {
  expect_error(ErrorCode::kUnavailable, "dropped",
               [&] { read([](const Asked& /*asked*/) { return grpc::Status::CANCELLED; }); });
}

TEST_F(StripeReading, EndsAtItsDeadline) {
  order.deadline = std::chrono::system_clock::now() + 50ms;
  expect_error(ErrorCode::kDeadlineExceeded, "", [&] { read(&Asked::stall); });
}

TEST_F(StripeReading, EndsWhenItIsStopped) {
  const std::stop_source stop;
  order.stop = stop.get_token();
  expect_error(ErrorCode::kCancelled, "", [&] {
    read([stop](const Asked& asked) {
      std::stop_source(stop).request_stop();
      return asked.stall();
    });
  });
}

}  // namespace
}  // namespace tensorhold::testing
