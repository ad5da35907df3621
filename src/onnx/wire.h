#pragma once

#include <protozero/pbf_reader.hpp>

#include <cstdint>
#include <vector>

// Helpers for the protobuf wire format. The readers switch on a field's number and wire type together, so that a field
// of the wrong type is skipped, as protobuf itself does. The numbers are those of onnx.proto.
namespace hasten::onnx {

using Message = protozero::pbf_reader;

constexpr std::uint32_t varint(int field) { return protozero::tag_and_type(field, protozero::pbf_wire_type::varint); }
constexpr std::uint32_t fixed32(int field) { return protozero::tag_and_type(field, protozero::pbf_wire_type::fixed32); }
constexpr std::uint32_t fixed64(int field) { return protozero::tag_and_type(field, protozero::pbf_wire_type::fixed64); }
// A string, a nested message or a packed list.
constexpr std::uint32_t delimited(int field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited);
}

template <typename T, typename Packed>
void append(std::vector<T>& values, Packed packed) {
  for (const auto value : packed) values.push_back(value);
}

}  // namespace hasten::onnx
