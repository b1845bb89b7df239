// One attempt at an upload or a download. A small one is one call, and a large one is striped.
#pragma once

#include <span>
#include <vector>

#include "client/cpp/connection.h"
#include "engine/core/tape.h"

namespace tensorhold {

struct UploadAttempt {
  Connection& connection;
  Attempt& attempt;
  const v1::PutOptions& options;
  std::span<const ArraySpec> arrays;
};

Version send_upload(const UploadAttempt& upload, const ReadableTape& data);
Version send_upload(const UploadAttempt& upload, const ByteSource& source);

struct DownloadAttempt {
  Connection& connection;
  Deadline deadline;
  const Query& query;
};

std::vector<ArrayInfo> receive_download(const DownloadAttempt& download, const Placer& place);
void receive_download(const DownloadAttempt& download, const Receiver& receive);

}  // namespace tensorhold
