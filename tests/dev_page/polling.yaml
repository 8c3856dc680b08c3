poll: {result: null}
