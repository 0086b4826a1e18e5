find_package(Crc32c REQUIRED GLOBAL)
find_package(CURL REQUIRED GLOBAL)
find_package(Iconv REQUIRED GLOBAL)
find_package(nlohmann_json REQUIRED GLOBAL)
find_package(OpenSSL REQUIRED GLOBAL)
find_package(utf8proc REQUIRED GLOBAL)
find_package(ZLIB REQUIRED GLOBAL)

lockstep_layer(formats
  PUBLIC lockstep_base nlohmann_json::nlohmann_json
  PRIVATE Crc32c::crc32c CURL::libcurl Iconv::Iconv OpenSSL::Crypto utf8proc::utf8proc ZLIB::ZLIB)
