// RDMA-style transfers over a loopback: register memory, post writes, poll for completions.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace transfer {

struct Region {
  uint8_t *address;
  size_t length;
};

struct Completion {
  size_t bytes;
  uint32_t checksum;
};

class Engine {
 public:
  static constexpr size_t kPacket = 4096;
  static constexpr size_t kQueueDepth = 256;

  explicit Engine(uint32_t first_sequence);

  // Returns the key by which a peer names this memory.
  size_t register_region(Region region);
  void deregister_regions();

  // Fails if a key is unknown or the data does not fit.
  bool post_write(size_t source_key, size_t target_key);
  std::optional<Completion> poll();

 private:
  std::array<uint64_t, kQueueDepth> sequences_;
  std::vector<Region> regions_;
  std::vector<Completion> completions_;
};

}  // namespace transfer
