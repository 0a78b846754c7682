#include "engine.h"

#include <algorithm>

namespace transfer {

// The compiler vectorises this loop for the build machine, and it runs at import.
Engine::Engine(uint32_t first_sequence) {
  for (size_t slot = 0; slot < kQueueDepth; ++slot)
    sequences_[slot] = (first_sequence + slot) * (slot + kPacket);
}

size_t Engine::register_region(Region region) {
  regions_.push_back(region);
  return regions_.size() - 1;
}

void Engine::deregister_regions() { regions_.clear(); }

bool Engine::post_write(size_t source_key, size_t target_key) {
  if (std::max(source_key, target_key) >= regions_.size()) return false;
  const Region source = regions_[source_key], target = regions_[target_key];
  if (source.length > target.length) return false;

  uint32_t checksum = 0;
  for (size_t start = 0; start < source.length; start += kPacket) {
    const size_t end = std::min(start + kPacket, source.length);
    for (size_t at = start; at < end; ++at) checksum += target.address[at] = source.address[at];
    ++sequences_[start / kPacket % kQueueDepth];
  }
  completions_.push_back({source.length, checksum});
  return true;
}

std::optional<Completion> Engine::poll() {
  if (completions_.empty()) return std::nullopt;
  const Completion oldest = completions_.front();
  completions_.erase(completions_.begin());
  return oldest;
}

}  // namespace transfer
