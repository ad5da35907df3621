#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "hasten/model.h"
#include "hasten/options.h"
#include "hasten/progress.h"
#include "hasten/resources.h"
#include "runtime/backend.h"
#include "runtime/signature.h"

namespace hasten {

// What an engine and its contexts share. It does not change once it is built.
struct BuiltEngine {
  Model model;
  Options options;
  Resources resources;
  std::string backend;
  Signature signature;
  std::shared_ptr<Services> services;
  std::unique_ptr<Program> program;

  // Leaves `program` to be compiled.
  BuiltEngine(const Model& source, const Options& settings, const Resources& shared, std::string_view backend_name);
  ~BuiltEngine();

  // `kind` is the first word: "Engine" or "Context".
  std::string summary(std::string_view kind) const;
};

std::shared_ptr<Services> make_services(const Resources& resources, const Options& options);

// Builds with the first candidate that takes the model.
std::shared_ptr<const BuiltEngine> build_engine(const Model& model, const Options& options,
                                                const std::optional<Resources>& resources, ProgressMonitor* monitor);

}  // namespace hasten
