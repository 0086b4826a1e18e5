#pragma once

#include <mutex>

#include "lockstep/model.h"
#include "serve/batcher.h"
#include "serve/counters.h"
#include "serve/http.h"
#include "serve/request_body.h"
#include "serve/server.h"

namespace lockstep {

/// What the server answers: the routes of text-embeddings-inference, where they apply to the model.
class Routes {
 public:
  Routes(Model model, ServerOptions options);

  /// Any thread may call it. A failure is a response too.
  HttpResponse respond(const HttpRequest& request);
  /// Whether the model has inputs to answer.
  bool computing() const { return batcher_.held() > 0; }

 private:
  using Post = HttpResponse (Routes::*)(const RequestBody&);
  using Check = InputSize (Model::*)(const Json&) const;

  HttpResponse route(const HttpRequest& request);
  HttpResponse get(const HttpRequest& request) const;
  HttpResponse post(const HttpRequest& request, Post handler);
  void authorize(const HttpRequest& request) const;

  HttpResponse root(const RequestBody& body);
  HttpResponse predict(const RequestBody& body);
  HttpResponse embed(const RequestBody& body);
  HttpResponse tokenize(const RequestBody& body);

  /// A list of the predictions, or the only one unless it came in a batch or `always_listed`.
  HttpResponse predictions(const RequestBody& body, bool always_listed);
  /// So that one client's bad input never fails a batch that it shares with others.
  void check_each(const Inputs& inputs, Check check, const RequestBody& body) const;

  const Model model_;
  const ServerOptions options_;
  Counters counters_;
  const Batcher::Work predict_batch_;
  const Batcher::Work embed_batch_;
  Batcher batcher_;
  std::mutex tokenizing_;
  std::mutex large_request_;
};

}  // namespace lockstep
