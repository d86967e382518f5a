# A release serves those who ask for an earlier one of the same series, which before 1.0 is the same
# minor version.

set(PACKAGE_VERSION "@VERSION@")
string(REGEX MATCH "^(0\\.)?[0-9]+" _keel_series "${PACKAGE_VERSION}")

if(PACKAGE_FIND_VERSION VERSION_GREATER_EQUAL _keel_series
    AND PACKAGE_FIND_VERSION VERSION_LESS_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_FIND_VERSION VERSION_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
