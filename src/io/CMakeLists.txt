find_package(Crc32c REQUIRED GLOBAL)
find_package(Iconv REQUIRED GLOBAL)
find_package(nlohmann_json REQUIRED GLOBAL)
find_package(utf8proc REQUIRED GLOBAL)
find_package(ZLIB REQUIRED GLOBAL)

lockstep_layer(io
  PUBLIC lockstep_base nlohmann_json::nlohmann_json
  PRIVATE Crc32c::crc32c Iconv::Iconv utf8proc::utf8proc ZLIB::ZLIB)
