// Finds a request's intent and its slots at once: a dense layer on [CLS], and another under a CRF on every token.
// A row is {"text": "Fly to Oslo", "intent": "travel", "slots": [{"type": "city", "start": 7, "end": 11}]}.

#include <lockstep/task.h>

#include <algorithm>
#include <set>

using lockstep::Json;
using lockstep::Token;
namespace custom = lockstep::custom;

Json find_intents(const std::vector<Json>& rows) {
  std::set<std::string> intents;
  for (const Json& row : rows) intents.insert(row.at("intent").get<std::string>());
  return intents;
}

Json find_tags(const std::vector<Json>& rows) {
  std::set<std::string> tags = {""};  // Tag 0 is for a token in no slot.
  for (const Json& row : rows) {
    for (const Json& slot : row.at("slots")) tags.insert(slot.at("type").get<std::string>());
  }
  return tags;
}

int64_t index_of(const Json& name, const Json& names) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) throw lockstep::InputError(name.dump() + " does not occur in the training data");
  return found - names.begin();
}

class Joint : public custom::Task {
 public:
  explicit Joint(custom::Setup& setup)
      : intents_(setup.remember("intents", find_intents)),
        tags_(setup.remember("tags", find_tags)),
        intent_(setup.dense("intent", setup.width(), std::ssize(intents_))),
        slots_(setup.dense("slots", setup.width(), std::ssize(tags_))),
        crf_(setup.crf("crf", std::ssize(tags_))),
        slot_weight_(setup.option("slot-weight")) {}

  custom::Targets read(const Json& row, const std::vector<Token>& tokens) const override {
    std::vector<int64_t> tags(tokens.size());
    for (const Json& slot : row.at("slots")) {
      for (size_t i = 0; i < tokens.size(); ++i) {
        if (tokens[i].end > slot.at("start") && tokens[i].start < slot.at("end"))
          tags[i] = index_of(slot.at("type"), tags_);
      }
    }
    return {{{"intent", at::tensor(index_of(row.at("intent"), intents_))}, {"tags", at::tensor(tags)}}};
  }

  custom::Outcome score(const custom::Batch& batch) const override {
    const at::Tensor& intents = batch.targets.at("intent");
    const at::Tensor logits = intent_(batch.first_states);
    return {.loss = at::cross_entropy_loss(logits, intents, {}, at::Reduction::Sum) +
                    slot_weight_ * crf_.loss(slots_(batch.states), batch.targets.at("tags"), batch.lengths),
            .counts = {logits.argmax(1).eq(intents).sum(), at::tensor(intents.size(0))}};
  }

  Json metrics(const std::vector<double>& counts) const override { return {{"accuracy", counts[0] / counts[1]}}; }

  std::vector<Json> predict(const custom::Batch& batch, const std::vector<std::vector<Token>>& tokens) const override {
    const at::Tensor intents = intent_(batch.first_states).argmax(1).cpu();
    const auto paths = crf_.best_paths(slots_(batch.states), batch.lengths).cpu().split_with_sizes(batch.lengths);
    std::vector<Json> lines(tokens.size());
    for (int i = 0; i < std::ssize(lines); ++i) {
      Json slots = Json::array();
      for (int at = 1, before = 0; at + 1 < std::ssize(tokens[i]); ++at) {
        const int tag = paths[i][at].item<int>();
        if (tag != 0 && tag != before) slots.push_back({{"type", tags_[tag]}, {"start", tokens[i][at].start}});
        if (tag != 0) slots.back()["end"] = tokens[i][at].end;
        before = tag;
      }
      lines[i] = {{"intent", intents_[intents[i].item<int>()]}, {"slots", slots}};
    }
    return lines;
  }

 private:
  Json intents_, tags_;
  custom::Dense intent_, slots_;
  custom::Crf crf_;
  double slot_weight_;
};

int main(int argc, char** argv) {
  const custom::Option slot_weight = {"slot-weight", 1.0, "the weight of the slots' loss, beside the intent's"};
  return custom::run_command_line({argv + 1, argv + argc},
                                  {custom::define<Joint>("joint", "intents and slots", {slot_weight})});
}
