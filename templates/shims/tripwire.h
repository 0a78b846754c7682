#error "archflags: @message@"
