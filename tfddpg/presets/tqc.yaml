# SAC's, without what goes with its single critic of bins.
vector_preset: {extends: true, when: null}
fast_settings: {extends: true, when: null}
