# Each custom command reads this, so that the builds that it starts follow the fleet too.
@exports@
