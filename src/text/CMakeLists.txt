find_package(Threads REQUIRED GLOBAL)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)

lockstep_layer(text
  PUBLIC lockstep_data lockstep_store
  PRIVATE ICU::uc OpenSSL::Crypto Threads::Threads utf8proc::utf8proc ${PCRE2_LIBRARY})
