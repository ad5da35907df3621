#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/cuda/families/families.h"

namespace hasten::cuda {

// A graph, lowered and grouped, with the ways in which each group could run. Making one needs no device.
class Draft {
 public:
  struct Entry {
    Site site;
    std::span<const Candidate> candidates;
    // Equal for groups that should make the same choice: the same work at sizes of the same class.
    std::string key;
    std::size_t chosen = 0;
  };

  Draft(ir::Graph graph, const Target& target, const Settings& settings, Libraries* libraries);

  const Layout& layout() const { return *layout_; }
  // In running order.
  std::vector<Entry>& entries() { return entries_; }

  // The steps of one candidate. They are emitted on first use, and stay as long as the draft.
  const Steps& steps_of(std::size_t entry, std::size_t candidate);
  // Makes each entry that has chosen to join the next choose its cheapest other candidate.
  void separate();
  // The chosen steps of the entries in [first, last). One that the entry before it has joined has none.
  std::vector<const Step*> chosen_steps(std::size_t first, std::size_t last);
  std::vector<const Step*> chosen_steps() { return chosen_steps(0, entries_.size()); }

 private:
  void add_entry(Site site);
  void add_joints(const ir::Users& users);

  std::unique_ptr<Layout> layout_;
  // Entries that do the same work share one.
  std::vector<Candidates> lists_;
  std::vector<Entry> entries_;
  std::map<std::pair<std::size_t, std::size_t>, Steps> emitted_;
};

}  // namespace hasten::cuda
