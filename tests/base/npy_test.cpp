#include "base/npy.h"

#include <random>

#include "support/failure.h"

// The command line's tests check the format against NumPy itself.
namespace hasten::test {
namespace {

std::string file_with(const std::string& dict, const std::string& elements = "") {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(dict.size()) + '\0' + dict + elements;
}

TEST(Npy, EveryTypeAndRankComesBack) {
  for (int code = 0; code <= static_cast<int>(DataType::Bool); ++code) {
    for (const Shape& shape : {Shape{}, Shape{0}, Shape{5}, Shape{2, 1, 3}}) {
      const auto type = static_cast<DataType>(code);
      const std::string header = npy_header(type, shape);
      const std::string elements(element_count(shape) * size_of(type), '\1');
      const Tensor tensor = read_npy(header + elements);
      EXPECT_EQ(header.size() % 64, 0);
      EXPECT_EQ(describe(tensor.type(), tensor.shape()), describe(type, shape));
      EXPECT_EQ(std::string(static_cast<char*>(tensor.data()), tensor.bytes()), elements);
    }
  }
}

TEST(Npy, ReadsOtherWritersSpelling) {
  const Tensor tensor = read_npy(file_with(R"({"shape":(2L, ),"fortran_order":False,"descr":"|b1"})", {0, 7}));
  EXPECT_EQ(describe(tensor.type(), tensor.shape()), "bool[2]");
  EXPECT_EQ(static_cast<char*>(tensor.data())[1], 1);
}

TEST(Npy, SaysWhatIsWrong) {
  const auto fault = [](const std::string& descr, const std::string& shape) {
    return failure_of(
        [&] { read_npy(file_with("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}")); });
  };
  EXPECT_TRUE(mentions(fault("'<c8'", "(0,)"), "'<c8'"));
  EXPECT_TRUE(mentions(fault("[('a', '<f4')]", "(0,)"), "records"));
  EXPECT_TRUE(mentions(fault("'<f4'", "(2,)"), "holds 0 bytes of data, but f32[2] needs 8"));
  EXPECT_TRUE(mentions(fault("'<f4'", "(-1,)"), "negative"));
  EXPECT_TRUE(mentions(fault("'<f4'", "(4000000000, 4000000000)"), "too many elements"));
}

TEST(Npy, EveryCutIsRefused) {
  const std::string file = npy_header(DataType::I16, {2, 3}) + std::string(12, 'x');
  for (std::size_t size = 0; size < file.size(); ++size) EXPECT_THROW(read_npy(file.substr(0, size)), Error) << size;
}

TEST(Npy, ADamagedHeaderIsRefusedOrStillDescribesTheData) {
  const std::string header = npy_header(DataType::I16, {2, 3});
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string file = header + std::string(12, 'x');
    file[random() % header.size()] = static_cast<char>(random());
    try {
      EXPECT_EQ(read_npy(file).bytes(), 12);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::InvalidArgument);
    }
  }
}

}  // namespace
}  // namespace hasten::test
