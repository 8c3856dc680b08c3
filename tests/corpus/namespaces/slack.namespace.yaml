failure: communication
events: [slack.message.posted, slack.reaction.added, slack.reaction.removed, slack.app.mention]
elements:
  send:
    attributes:
      channel:
      user:
      text:
      thread: {aliases: [thread_ts]}
      blocks:
      event: {event: slack.message.sent}
