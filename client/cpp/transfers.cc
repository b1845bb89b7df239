#include "client/cpp/transfers.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <utility>

#include "client/cpp/striping.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold {
namespace {

/// Up to this, the further round trips of a striped transfer cost more than they save.
constexpr std::size_t kMaxUnstripedBytes = 2 * kMiB;

/// Sends the options and the arrays, but for the last message, which it returns.
template <class Message>
Message declare(RawCall& call, const UploadAttempt& upload) {
  Message message;
  *message.mutable_options() = upload.options;
  std::span<const ArraySpec> arrays = upload.arrays;
  for (; arrays.size() > wire::kArraysPerMessage;
       arrays = arrays.subspan(wire::kArraysPerMessage)) {
    wire::encode_all(arrays.first(wire::kArraysPerMessage), message.mutable_arrays());
    if constexpr (requires { message.more_arrays(); }) message.set_more_arrays(true);
    call.write(wire::serialize(message));
    message.Clear();
  }
  wire::encode_all(arrays, message.mutable_arrays());
  return message;
}

Version upload_whole(const UploadAttempt& upload, const ReadableTape& data) {
  wire::Lender lender;
  RawCall call(upload.connection.channel(), "Put", upload.attempt.deadline);
  auto message = declare<v1::PutRequest>(call, upload);
  if (data.size() < wire::kMinBytesToLend) {
    message.mutable_data()->resize(data.size());
    data.copy_to(0, std::as_writable_bytes(std::span(*message.mutable_data())));
    call.write(wire::serialize(message), true);
  } else {
    call.write(wire::serialize(message));
    send_data<v1::PutRequest>(call, lender, data);
  }
  const Version version = call.read<v1::PutResponse>().version();
  call.finish();
  return version;
}

template <class Data>
Version upload_striped(const UploadAttempt& upload, const Data& data,
                       std::span<const Bytes> memory) {
  upload.attempt.may_have_written = false;
  RawCall call(upload.connection.channel(), "OpenPut", upload.attempt.deadline);
  call.write(wire::serialize(declare<v1::OpenPutRequest>(call, upload)));
  auto reply = call.read<v1::OpenPutResponse>();
  if (reply.has_ticket()) {
    const auto carrier = Carrier::choose(
        {upload.connection, upload.attempt.deadline, reply.ticket(), bytes_in(upload.arrays)},
        memory);
    write_striped(*carrier, data);
    v1::OpenPutRequest commit;
    commit.set_commit(true);
    upload.attempt.may_have_written = true;
    call.write(wire::serialize(commit), true);
    reply = call.read<v1::OpenPutResponse>();
  }
  call.finish();
  return reply.version();
}

/// A download whose list has arrived, with either all its data or a ticket.
class OpenGet : Immovable {
 public:
  explicit OpenGet(const DownloadAttempt& download)
      : download_(download), call_(download.connection.channel(), "Get", download.deadline) {
    v1::GetRequest request = wire::encode(download.query);
    request.set_stripe_above_bytes(kMaxUnstripedBytes);
    call_.write(wire::serialize(request), true);
    for (grpc::ByteBuffer message; ticket_.empty() && call_.read(message);) {
      const auto& parcel = parcels_.emplace_back(message);
      std::ranges::move(wire::decode_all(parcel.fields().arrays()), std::back_inserter(arrays_));
      for (const Bytes run : parcel.data().runs()) data_.append(run);
      ticket_ = parcel.fields().ticket();
    }
    if (arrays_.empty() || (!is_striped() && data_.size() != bytes_in(arrays_))) {
      fail(ErrorCode::kInternal, "the server listed {} arrays of {} bytes, and sent {}",
           arrays_.size(), bytes_in(arrays_), data_.size());
    }
  }

  std::vector<ArrayInfo>& arrays() { return arrays_; }
  bool is_striped() const { return !ticket_.empty(); }
  const ReadableTape& data() const { return data_; }

  std::unique_ptr<Carrier> carrier(std::span<const Bytes> memory = {}) const {
    return Carrier::choose(
        {download_.connection, download_.deadline, ticket_, bytes_in(arrays_), true}, memory);
  }

  /// Once all stripes have been read, this waits until the server has let go of the arrays.
  void finish() { call_.finish(); }

 private:
  const DownloadAttempt& download_;
  RawCall call_;
  std::deque<wire::Parcel<v1::GetResponse>> parcels_;
  std::vector<ArrayInfo> arrays_;
  ReadableTape data_;
  std::string ticket_;
};

WritableTape places_for(std::span<const ArrayInfo> arrays, const Placer& place) {
  WritableTape places;
  for (const ArrayInfo& info : arrays) {
    const WritableBytes given = place(info);
    if (given.size() != info.type.size_bytes()) {
      reject("{} is {}, of {} bytes, and its buffer has {}", quote(info.name), to_string(info.type),
             info.type.size_bytes(), given.size());
    }
    places.append(given);
  }
  return places;
}

}  // namespace

Version send_upload(const UploadAttempt& upload, const ReadableTape& data) {
  if (data.size() <= kMaxUnstripedBytes) return upload_whole(upload, data);
  return upload_striped(upload, data, data.runs());
}

Version send_upload(const UploadAttempt& upload, const ByteSource& source) {
  const std::size_t size = bytes_in(upload.arrays);
  if (size > kMaxUnstripedBytes) return upload_striped(upload, source, {});
  std::vector<std::byte> data(size);
  source(0, data);
  return upload_whole(upload, ReadableTape(data));
}

std::vector<ArrayInfo> receive_download(const DownloadAttempt& download, const Placer& place) {
  OpenGet opened(download);
  const WritableTape places = places_for(opened.arrays(), place);
  if (opened.is_striped()) {
    const std::vector<Bytes> memory(places.runs().begin(), places.runs().end());
    opened.carrier(memory)->read_all(places);
    opened.finish();
  } else {
    places.copy_from(0, opened.data());
  }
  return std::move(opened.arrays());
}

void receive_download(const DownloadAttempt& download, const Receiver& receive) {
  OpenGet opened(download);
  const std::size_t size = bytes_in(opened.arrays());
  std::size_t at = 0;
  const auto consume = [&](const ByteReader& read) {
    receive(opened.arrays(), [&](WritableBytes to) {
      if (to.size() > size - at) {
        reject("{} bytes are asked of a download that has {} left", to.size(), size - at);
      }
      read(to);
      at += to.size();
    });
  };
  if (!opened.is_striped())
    return consume([&](WritableBytes to) { opened.data().copy_to(at, to); });
  if (read_striped(*opened.carrier(), consume)) opened.finish();
}

}  // namespace tensorhold
