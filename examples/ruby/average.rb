# frozen_string_literal: true

# Uploads two arrays in chunks, averages them on the server, and downloads the result.
#
#   protoc -I ../../proto --ruby_out=. --grpc_out=. \
#     --plugin=protoc-gen-grpc="$(command -v grpc_ruby_plugin)" tensorhold/v1/tensorhold.proto
#   ruby -I . average.rb [ADDRESS]

require 'tensorhold/v1/tensorhold_services_pb'

V1 = Tensorhold::V1
COUNT = 3_000_000
CHUNK_BYTES = 1 << 20

def upload(hold, name, values)
  data = values.pack('e*')
  messages = Enumerator.new do |stream|
    stream << V1::PutRequest.new(arrays: [{ name:, dtype: :DTYPE_FLOAT32, shape: [values.size] }])
    (0...data.bytesize).step(CHUNK_BYTES) do |offset|
      stream << V1::PutRequest.new(data: data.byteslice(offset, CHUNK_BYTES))
    end
  end
  hold.put(messages)
end

def download(hold, name)
  hold.get(V1::GetRequest.new(name:)).map(&:data).join.unpack('e*')
end

hold = V1::TensorholdService::Stub.new(ARGV.fetch(0, '127.0.0.1:50051'), :this_channel_is_insecure)
upload(hold, 'ruby/a', [1.0] * COUNT)
upload(hold, 'ruby/b', [5.0] * COUNT)

average = V1::Op.new(
  name: 'average',
  inputs: [{ name: 'ruby/a' }, { name: 'ruby/b' }],
  outputs: [{ name: 'ruby/mean' }],
  attributes: { 'weights' => V1::Attribute.new(reals: { values: [3, 1] }) }
)
hold.execute(V1::ExecuteRequest.new(ops: [average]))

mean = download(hold, 'ruby/mean')
puts format('%d values, from %g to %g', mean.size, *mean.minmax)
