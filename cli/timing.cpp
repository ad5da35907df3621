#include "timing.h"

#include <algorithm>
#include <cmath>

#include "elements.h"

namespace hasten::cli {
namespace {

// Enough for a median, unless the runs are so slow that they take ten times as long as was asked for.
constexpr std::size_t fewest_samples = 5;
constexpr double longest_overrun = 10;
// Clocks and caches settle in about this share of the default time.
constexpr double warm_up_share = 0.2;

Timing time_on_host(Context& context, std::span<const Tensor> inputs, double seconds) {
  const Stopwatch warm_up;
  do {
    context.run(inputs);
  } while (warm_up.seconds() < warm_up_share * seconds);

  Timing timing;
  const Stopwatch total;
  do {
    timing.outputs.clear();
    const Stopwatch one;
    const Results results = context.run(inputs);
    timing.milliseconds.push_back(one.seconds() * 1e3);
    timing.outputs.assign(results.begin(), results.end());
  } while (total.seconds() < (++timing.runs < fewest_samples ? longest_overrun * seconds : seconds));
  return timing;
}

class GpuTimer {
 public:
  GpuTimer(const Engine& engine, Context& context, std::span<const Tensor> inputs, std::span<const Tensor> outputs)
      : device_(engine.device()),
        stream_(engine.resources().stream()),
        context_(context),
        inputs_(inputs),
        outputs_(outputs) {}

  // The time of one run, for each of `samples` groups of runs. Nothing waits until all are queued.
  std::vector<double> measure(std::size_t samples, std::size_t group) {
    std::vector<Event> events;
    while (events.size() <= samples) events.emplace_back(device_);
    // The first group is not timed. It lets the host get ahead of the device.
    for (Event& event : events) {
      for (std::size_t run = 0; run < group; ++run) context_.enqueue(inputs_, outputs_, stream_);
      event.record(stream_);
    }
    context_.wait();
    std::vector<double> milliseconds(samples);
    for (std::size_t index = 0; index < samples; ++index) {
      milliseconds[index] = events[index + 1].milliseconds_since(events[index]) / static_cast<double>(group);
    }
    return milliseconds;
  }

 private:
  Device device_;
  Stream stream_;
  Context& context_;
  std::span<const Tensor> inputs_;
  std::span<const Tensor> outputs_;
};

Timing time_on_gpu(const Engine& engine, Context& context, std::span<const Tensor> inputs, const Results& first,
                   double seconds) {
  // An event costs the device a microsecond or two, which is lost in a group of this length.
  constexpr double group_ms = 2;
  constexpr double most_samples = 1e4;
  const Resources& resources = engine.resources();
  Timing timing;
  for (const Tensor& output : first) timing.outputs.push_back(resources.to_device(output));
  GpuTimer timer(engine, context, inputs, timing.outputs);
  // The first of these runs may still build a CUDA graph.
  const double run_ms = std::max(std::ranges::min(timer.measure(3, 1)), 1e-3);
  const double group = std::ceil(group_ms / run_ms);
  const auto samples_in = [&](double time) {
    return static_cast<std::size_t>(std::min(time * 1e3 / (group * run_ms), most_samples));
  };
  timer.measure(samples_in(warm_up_share * seconds), static_cast<std::size_t>(group));

  // What the outputs hold afterwards can then only have come from the timed runs.
  for (const Tensor& output : timing.outputs) resources.copy(poison_for(resources.to_host(output)), output);
  timing.milliseconds = timer.measure(std::max(samples_in(seconds), fewest_samples), static_cast<std::size_t>(group));
  timing.runs = timing.milliseconds.size() * static_cast<std::size_t>(group);
  return timing;
}

}  // namespace

Timing time_runs(const Engine& engine, Context& context, std::span<const Tensor> inputs, const Results& first,
                 Device place, double seconds) {
  Timing timing = place == Device::cpu() ? time_on_host(context, inputs, seconds)
                                         : time_on_gpu(engine, context, inputs, first, seconds);
  std::ranges::sort(timing.milliseconds);
  return timing;
}

}  // namespace hasten::cli
