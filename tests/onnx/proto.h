#pragma once

#include <gtest/gtest.h>

#include <protozero/pbf_writer.hpp>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "hasten/error.h"
#include "onnx/model.h"

// Writes ONNX messages. Fields are strings, and a message is its fields added together.
namespace hasten::test::proto {

inline constexpr int f32 = 1, i32 = 6, i64 = 7, text = 8, boolean = 9, f16 = 10;

inline std::string field(int number, const std::string& bytes) {
  std::string out;
  protozero::pbf_writer(out).add_string(number, bytes);
  return out;
}

inline std::string field(int number, std::int64_t value) {
  std::string out;
  protozero::pbf_writer(out).add_int64(number, value);
  return out;
}

template <typename T>
std::string repeated(int number, const std::vector<T>& values) {
  std::string out;
  for (const T& value : values) out += field(number, value);
  return out;
}

template <typename T>
std::string raw(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

// A TensorProto, short of its elements.
inline std::string tensor(const std::string& name, int type, const Shape& shape) {
  return repeated(1, shape) + field(2, type) + field(8, name);
}

inline std::string int_attribute(const std::string& name, std::int64_t value) {
  return field(5, field(1, name) + field(3, value) + field(20, 2));
}

inline std::string real_attribute(const std::string& name, float value) {
  std::string real;
  protozero::pbf_writer(real).add_float(2, value);
  return field(5, field(1, name) + real + field(20, 1));
}

inline std::string text_attribute(const std::string& name, const std::string& value) {
  return field(5, field(1, name) + field(4, value) + field(20, 3));
}

inline std::string graph_attribute(const std::string& name, const std::string& graph) {
  return field(5, field(1, name) + field(6, graph) + field(20, 5));
}

// The fields of a graph.

inline std::string node(const std::string& op_type, const std::vector<std::string>& inputs,
                        const std::vector<std::string>& outputs, const std::string& more = "") {
  return field(1, repeated(1, inputs) + repeated(2, outputs) + field(4, op_type) + more);
}

inline std::string initializer(const std::string& message) { return field(5, message); }

inline std::string input(const std::string& name, int type = f32, const std::string& shape = "") {
  return field(11, field(1, name) + field(2, field(1, field(1, type) + shape)));
}

inline std::string output(const std::string& name, int type = f32) {
  return field(12, field(1, name) + field(2, field(1, field(1, type))));
}

inline std::string model(const std::string& graph, int opset = 17) {
  return field(1, 8) + field(7, graph) + field(8, field(2, opset));
}

// The copy is exactly as long as the bytes, so that a sanitizer sees any read past their end.
inline std::shared_ptr<const onnx::Model> read(const std::string& bytes, const std::filesystem::path& folder = {}) {
  const auto owner = std::make_shared<const std::vector<char>>(bytes.begin(), bytes.end());
  return std::make_shared<const onnx::Model>(onnx::read_model(std::as_bytes(std::span(*owner)), owner, folder));
}

// The message of the Error that `action` throws.
inline std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::InvalidArgument);
    return error.what();
  }
  return "(not refused)";
}

}  // namespace hasten::test::proto
