# Everything that builds and runs Lockstep. `make` installs it into .env/build.
name: lockstep
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=15
  - cmake>=3.25
  - ninja
  - ccache
  - mold
  - pkg-config
  - libtorch=2.14.1=cpu*
  - onednn=3.13
  - libhwy=1.4
  - openmpi=5
  - fmt=12
  - nlohmann_json=3
  - tomlplusplus=3
  - libutf8proc=2.11
  - icu=78
  - pcre2=10
  - libiconv=1
  - zlib=1
  - xxhash=0.8
  - libcurl=8
  - openssl=3
  - minizip=4
  - pugixml=1
  - freexl=2
  - libduckdb=1.5
  - snappy=1.2
  - libcrc32c=1.1
  - hdf5=2.*=nompi*
  - cpp-httplib=0.43
  - gtest=1
