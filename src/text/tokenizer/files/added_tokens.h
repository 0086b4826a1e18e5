#pragma once

#include "store/model_source.h"
#include "text/tokenizer/files/tokenizer_class.h"
#include "text/tokenizer/spec.h"

namespace lockstep {

/// One of the model's JSON files; empty if it has none of that name.
Settings read_settings(ModelSource& source, const std::string& name);

/// Sets the spec's added tokens and roles, from all the places that may list them, and takes "added_tokens" out of its
/// stages. `config` is tokenizer_config.json.
void read_added_tokens(ModelSource& source, const Settings& config, const TokenizerClass& kind, TokenizerSpec& spec);

/// The token that `config` or the class gives a role, whether or not the vocabulary has it.
std::string token_for_role(const std::string& role, const Settings& config, const TokenizerClass& kind);

/// All but its id.
Json added_token_as_json(const AddedToken& token);

}  // namespace lockstep
