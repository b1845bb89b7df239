// Plans the encoders and decoders of gradients.
#include <algorithm>
#include <numeric>

#include "engine/core/fail.h"
#include "engine/ops/attributes.h"
#include "engine/runtime/job.h"
#include "engine/runtime/planners.h"

namespace tensorhold {
namespace {

ArrayType words(std::size_t count) { return {Dtype::kInt32, {static_cast<std::int64_t>(count)}}; }

CodeHeader header_for_input(const Job& job, CodeFormat format) {
  return make_header(format, job.input(0).dtype, job.input(0).count(),
                     required(get_real(job.attributes(), "threshold"), "threshold"));
}

/// Null if the op has no second output.
std::byte* open_residual(Job& job) {
  if (job.call().outputs.size() < 2) return nullptr;
  return job
      .result_in_place(job.call().outputs[1], job.input(0).type(), Placement::on(job.worker()))
      .data();
}

void plan_encode_bitmap(Job& job) {
  const CodeHeader header = header_for_input(job, CodeFormat::kBitmap);
  const ArrayView input = job.aligned(job.input(0));
  const ArrayView code = job.result(0, words(CodeHeader::kWords + bitmap_words(input.count())));
  job.add(EncodeBitmap{header, input.dtype, input.data(), open_residual(job),
                       code.data<std::uint32_t>()});
}

void plan_encode_threshold(Job& job) {
  CodeHeader header = header_for_input(job, CodeFormat::kThreshold);
  const std::int64_t most =
      get_integer(job.attributes(), "max_entries").value_or(header.element_count);
  if (most < 0) reject("max_entries is {}, but must not be negative", most);

  const ArrayView input = job.aligned(job.input(0));
  const ArrayView memory = job.scratch(words(Selection::words_for(input.count())));
  const Selection selection(memory.data<std::uint32_t>(), input.count());
  if (input.count() > 0) {
    job.add(SelectEntries{header, input.dtype, input.data(), selection});
    const auto sizes = job.read_back<std::uint32_t>(
        memory.part(selection.sizes - selection.bits, selection.chunks));
    job.workspace().schedule().run_so_far();
    const std::int64_t selected = std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0});
    header.entry_count = static_cast<std::int32_t>(std::min(selected, most));
  }

  const ArrayView code = job.result(0, words(CodeHeader::kWords + header.entry_count));
  std::byte* residual = open_residual(job);
  if (residual != nullptr && residual != input.data()) {
    job.add(Copy{input.data(), residual, input.size_bytes()});
  }
  job.add(EncodeThreshold{header, input.dtype, selection, input.data(), residual,
                          code.data<std::int32_t>()});
}

ArrayView dense_code(Job& job) {
  const ArrayView& code = job.input(0);
  if (code.dtype != Dtype::kInt32 || code.layout.rank() != 1 || code.count() < CodeHeader::kWords) {
    reject("a code is an int32 vector of at least 4 words, but {} is {}",
           describe_input(job.call(), 0), to_string(code.type()));
  }
  return job.dense(code);
}

/// Waits for the header of a code, and checks it, along with a bitmap's padding.
CodeHeader read_header(Job& job, const ArrayView& code, CodeFormat format) {
  const auto first = job.read_back<CodeHeader>(code.part(0, CodeHeader::kWords));
  const auto last = job.read_back<std::uint32_t>(code.part(code.count() - 1, 1));
  job.workspace().schedule().run_so_far();
  check_header(first.front(), format, code.count());
  if (format == CodeFormat::kBitmap) check_padding(first.front(), last.front());
  return first.front();
}

void check_entries(Job& job, const ArrayView& code, const CodeHeader& header) {
  const ArrayView verdict = job.scratch(words(1));
  job.add(CheckEntries{header, code.data<std::int32_t>(), verdict.data<std::uint32_t>()});
  const auto faults = job.read_back<std::uint32_t>(verdict);
  job.workspace().schedule().run_so_far();
  if ((faults.front() & kEntryOutOfRange) != 0) {
    reject("the code has an entry that is 0, or beyond its {} elements", header.element_count);
  }
  if (faults.front() != 0) reject("the code has two entries for one element");
}

ArrayView open_target(Job& job, const CodeHeader& header) {
  ArrayView target = job.update(0, {Dtype::kFloat32, {header.element_count}});
  if (std::cmp_not_equal(target.count(), header.element_count)) {
    reject("the code is for {} elements, but the output is {}", header.element_count,
           to_string(target.type()));
  }
  check_threshold(header.threshold, target.dtype);
  return target;
}

void plan_decode_bitmap(Job& job) {
  const ArrayView code = dense_code(job);
  const CodeHeader header = read_header(job, code, CodeFormat::kBitmap);
  const ArrayView target = open_target(job, header);
  if (target.count() == 0) return;
  job.add(DecodeBitmap{header, target.dtype, code.data<std::uint32_t>(), target.data()});
}

void plan_decode_threshold(Job& job) {
  const ArrayView code = dense_code(job);
  const CodeHeader header = read_header(job, code, CodeFormat::kThreshold);
  if (header.entry_count > 0) check_entries(job, code, header);
  const ArrayView target = open_target(job, header);
  if (header.entry_count == 0) return;
  job.add(DecodeThreshold{header, target.dtype, code.data<std::int32_t>(), target.data()});
}

}  // namespace

void plan_op(CodeOp op, Workspace& workspace, const Call& call) {
  switch (op) {
    case CodeOp::kEncodeBitmap: return for_each_job(workspace, call, plan_encode_bitmap);
    case CodeOp::kEncodeThreshold: return for_each_job(workspace, call, plan_encode_threshold);
    case CodeOp::kDecodeBitmap:
      return for_each_job(workspace, call, plan_decode_bitmap, OutputUse::kUpdate);
    case CodeOp::kDecodeThreshold:
      return for_each_job(workspace, call, plan_decode_threshold, OutputUse::kUpdate);
  }
}

}  // namespace tensorhold
