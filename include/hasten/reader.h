#pragma once

#include <cstdint>

namespace hasten {

// Supplies a model or an engine file from anywhere: a pipe, an archive, a decrypter. hasten reads it once, from the
// front, on the thread of the call that loads, so a reader never has to seek.
class Reader {
 public:
  virtual ~Reader() = default;

  // Writes up to `bytes`, which is at most 64 MiB, to host memory. Gives how many it wrote: 0 at the end, and a
  // negative number to fail the load.
  virtual std::int64_t read(void* destination, std::int64_t bytes) = 0;
};

}  // namespace hasten
