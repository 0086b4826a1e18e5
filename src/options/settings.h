#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/input_options.h"

namespace lockstep {

/// The value of every option, with its default. declarations.cpp gives each its name, its limits and its meaning. One
/// that is empty is settled from the data, the model or the machine, and written back here for `run.toml`.
struct Settings : InputOptions {
  std::vector<std::string> train;
  std::optional<std::string> valid;
  std::optional<double> valid_fraction;
  std::optional<std::string> data;
  std::optional<std::string> output;

  std::optional<std::string> model;
  bool from_scratch = false;
  std::optional<std::string> family;
  std::optional<bool> lower_case;
  std::optional<int64_t> num_layers;
  std::optional<double> dropout;
  std::optional<int64_t> max_length;
  bool hierarchical_positions = false;
  std::optional<std::string> keras_weights;
  std::optional<std::string> labels;

  std::optional<double> epochs;
  std::optional<int64_t> steps;
  std::optional<std::string> best_metric;
  std::optional<int64_t> patience;

  int64_t batch_size = 32;
  std::optional<int64_t> grad_accum_steps;
  std::optional<int64_t> micro_batch_size;

  std::string optimizer = "adamw";
  std::optional<double> lr;
  double weight_decay = 0.01;
  double clip_norm = 1;
  double adam_epsilon = 1e-8;
  bool bias_correction = true;
  std::optional<double> ema;
  std::string lr_schedule = "linear";
  std::optional<double> warmup;

  std::string device = "auto";
  std::string precision = "auto";
  std::optional<int64_t> threads;
  int64_t workers = 1;
  std::optional<std::string> hosts;
  std::string compress = "none";
  double timeout = 300;
  int64_t max_restarts = 0;
  bool recompute = false;

  int64_t seed = 42;
  int64_t log_every = 20;
  std::optional<int64_t> eval_every;
  int64_t save_every = 500;
  int64_t keep_checkpoints = 2;
  bool resume = false;
  bool overwrite = false;
  bool profile = false;

  std::optional<std::string> head;
  std::optional<bool> regression;
  double threshold = 0.5;
  std::optional<std::string> positive_label;

  std::optional<double> crf_lr_multiplier;
  double negative_rate = 1;

  std::optional<int64_t> max_target_length;
  int64_t beams = 1;
  std::optional<int64_t> top_k;
  std::optional<double> top_p;
  std::optional<double> temperature;

  double mask_rate = 0.15;
  bool whole_word = false;
  std::optional<std::string> word_list;
  bool prefix_lm = false;

  std::optional<std::string> edges;
  bool directed = false;
  std::optional<std::string> features;
  std::optional<int64_t> embedding_dim;
  int64_t hidden = 64;
  std::string samples = "25,10";
  std::string aggregator = "mean";
  std::string table_optimizer = "adagrad";
  std::optional<double> table_lr;
  int64_t servers = 0;

  std::optional<std::string> pooling;

  std::string format = "hf";

  std::string host = "127.0.0.1";
  int64_t port = 8080;
  std::optional<std::string> api_key;
  int64_t max_body_bytes = 2'000'000;
  int64_t max_queue = 512;
};

}  // namespace lockstep
