/* Made by archflags. This changes with the fleet, so that all that includes it is rebuilt: @id@ */
