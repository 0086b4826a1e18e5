#pragma once

#include "models/families/family.h"
#include "models/transformer/encoder_config.h"

// Each is defined in a file of this folder, and listed in table.cpp.

namespace lockstep {

Family bert_family();
Family albert_family();
Family electra_family();
Family roformer_family();
Family nezha_family();
Family roformer_v2_family();
Family roberta_family();
Family xlm_roberta_family();
Family camembert_family();
Family distilbert_family();
Family mpnet_family();
Family modernbert_family();
Family deberta_v2_family();

}  // namespace lockstep
