# agentml eval examples/flight_search/flight_search.eval.yaml
agent: flight_search.aml

cases:
  - name: a flight
    steps: I need a flight from Boston to Paris
    expect:
      events:
        - intent.flight.search: {details: {from: Boston, to: Paris}}

  - name: a flight from nowhere in particular
    steps: Get me a plane ticket to Lisbon
    expect:
      events:
        - intent.flight.search: {details: {from: null, to: Lisbon}}

  - name: a hotel
    steps: I need a place to sleep in Rome
    expect:
      events:
        - intent.hotel.search: {city: Rome}
      state: hotels
